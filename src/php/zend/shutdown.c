/* PHP's request shutdown: what it has yet to do, and the point at which it ends the response. */

#include <php.h>
#include <SAPI.h>
#include <ext/standard/basic_functions.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

/* Extensions whose objects hold nothing but memory, or only a resource, which is checked on its own. */
static const char *const MEMORY_ONLY_MODULES[] = {
    "Core", "standard", "SPL", "Reflection", "date", "json", "hash", "random", "tokenizer", "intl",
    "dom", "libxml", "SimpleXML", "xml", "gd", "fileinfo", "openssl", "mysqli",
};
static const char *const MEMORY_ONLY_RESOURCES[] = {"ocp", "stream-context", "stream filter"};
static const char *const MEMORY_ONLY_STREAMS[] = {"MEMORY", "TEMP", "Input", "Output"};

static int (*original_deactivate)(void);
static void (*deactivate_callback)(void);
static zend_function *finish_function;

static bool contains_name(const char *const *names, size_t count, const char *name) {
    while (name && count--) {
        if (strcmp(names[count], name) == 0) {
            return true;
        }
    }
    return false;
}

static bool has_object_cleanup(const zend_object *object) {
    const zend_class_entry *class = object->ce;
    bool has_destructor = class->destructor || object->handlers->dtor_obj != zend_objects_destroy_object;
    if (has_destructor && !(OBJ_FLAGS(object) & IS_OBJ_DESTRUCTOR_CALLED)) {
        return true;
    }
    if (object->handlers->free_obj == zend_object_std_dtor) {
        return false;
    }
    while (class && class->type != ZEND_INTERNAL_CLASS) {
        class = class->parent;
    }
    const zend_module_entry *module = class ? class->info.internal.module : NULL;
    return !contains_name(MEMORY_ONLY_MODULES, COUNT_OF(MEMORY_ONLY_MODULES), module ? module->name : NULL);
}

static bool has_resource_cleanup(zend_resource *resource) {
    if (resource->type < 0) {
        return false;
    }
    if (resource->type == php_file_le_stream() || resource->type == php_file_le_pstream()) {
        const php_stream *stream = resource->ptr;
        return !stream->enclosing_stream
            && !contains_name(MEMORY_ONLY_STREAMS, COUNT_OF(MEMORY_ONLY_STREAMS), stream->ops->label);
    }
    const char *type_name = zend_rsrc_list_get_rsrc_type(resource);
    return !contains_name(MEMORY_ONLY_RESOURCES, COUNT_OF(MEMORY_ONLY_RESOURCES), type_name);
}

static bool is_included_file(const zend_resource *resource) {
    const php_stream *stream = resource->type == php_file_le_stream() ? resource->ptr : NULL;
    return stream && stream->orig_path && strcmp(stream->mode, "rb") == 0
        && zend_hash_str_exists(&EG(included_files), stream->orig_path, strlen(stream->orig_path));
}

/* The live object with this handle, or NULL. */
static zend_object *get_object(uint32_t handle) {
    zend_object *object = EG(objects_store).object_buckets[handle];
    return IS_OBJ_VALID(object) ? object : NULL;
}

/* Whether the destruction of any live object could have an effect outside the process. */
bool ocp_has_object_cleanup(void) {
    for (uint32_t handle = 1; handle < EG(objects_store).top; handle++) {
        const zend_object *object = get_object(handle);
        if (object && has_object_cleanup(object)) {
            return true;
        }
    }
    return false;
}

/* Whether closing any open resource could have an effect outside the process. */
bool ocp_has_resource_cleanup(void) {
    zend_resource *resource;
    uint32_t open_count = 0;
    ZEND_HASH_FOREACH_PTR(&EG(regular_list), resource) {
        /* The SAPI opens the primary script first, and keeps it open. */
        if (has_resource_cleanup(resource) && (open_count++ > 0 || !is_included_file(resource))) {
            return true;
        }
    } ZEND_HASH_FOREACH_END();
    return false;
}

/* Returns a new reference to the next mysqli link after `*handle` and advances `*handle`, or returns NULL. */
zend_object *ocp_find_mysqli_link(uint32_t *handle) {
    const zend_class_entry *class = zend_hash_str_find_ptr(EG(class_table), ZEND_STRL("mysqli"));
    while (class && ++*handle < EG(objects_store).top) {
        zend_object *object = get_object(*handle);
        if (object && instanceof_function(object->ce, class)) {
            GC_ADDREF(object);
            return object;
        }
    }
    return NULL;
}

uint32_t ocp_count_shutdown_functions(void) {
    return BG(user_shutdown_function_names) ? zend_hash_num_elements(BG(user_shutdown_function_names)) : 0;
}

static int deactivate_sapi(void) {
    deactivate_callback();
    return original_deactivate ? original_deactivate() : SUCCESS;
}

/* Has `callback` run before the SAPI's own deactivation, if the SAPI has the function `finish_name`. */
bool ocp_hook_sapi_deactivate(const char *finish_name, size_t length, void (*callback)(void)) {
    finish_function = zend_hash_str_find_ptr(CG(function_table), finish_name, length);
    if (!finish_function) {
        return false;
    }
    /* `disable_functions` frees the table's entry after the modules have started. */
    static zend_internal_function copy;
    copy = finish_function->internal_function;
    finish_function = (zend_function *) &copy;
    original_deactivate = sapi_module.deactivate;
    deactivate_callback = callback;
    sapi_module.deactivate = deactivate_sapi;
    return true;
}

/* Calls the handler of the SAPI's finish function directly, because the executor has shut down. */
void ocp_finish_response(void) {
    zend_execute_data frame = {.func = finish_function};
    zval result;
    if (finish_function && SG(headers_sent)) {
        finish_function->internal_function.handler(&frame, &result);
    }
}

void ocp_unhook_sapi_deactivate(void) {
    if (sapi_module.deactivate == deactivate_sapi) {
        sapi_module.deactivate = original_deactivate;
    }
}
