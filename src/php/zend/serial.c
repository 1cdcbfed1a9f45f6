/* What serializing needs of the engine that no Rust binding describes, or that differs between PHP versions. */

#include <php.h>
#include <ext/standard/basic_functions.h>
#include <ext/standard/php_incomplete_class.h>

struct ocp_serial_state {
    unsigned lock, serialize_level, unserialize_level;
    void *serialize_data, *unserialize_data;
};

/* Exchanges the state of the serialize() and unserialize() calls under way with `other`. */
void ocp_swap_serial_state(struct ocp_serial_state *other) {
    struct ocp_serial_state current = {
        BG(serialize_lock), BG(serialize).level, BG(unserialize).level, BG(serialize).data, BG(unserialize).data,
    };
    BG(serialize_lock) = other->lock;
    BG(serialize).level = other->serialize_level;
    BG(unserialize).level = other->unserialize_level;
    BG(serialize).data = other->serialize_data;
    BG(unserialize).data = other->unserialize_data;
    *other = current;
}

static zend_object *(*create_incomplete_object)(zend_class_entry *);
static uint64_t incomplete_object_count;

static zend_object *count_incomplete_object(zend_class_entry *class) {
    incomplete_object_count++;
    if (create_incomplete_object) {
        return create_incomplete_object(class);
    }
    zend_object *object = zend_objects_new(class);
    object_properties_init(object, class);
    return object;
}

/* The number of objects that unserializers have created for undefined classes since the first call. */
uint64_t ocp_count_incomplete_objects(void) {
    if (php_ce_incomplete_class->create_object != count_incomplete_object) {
        create_incomplete_object = php_ce_incomplete_class->create_object;
        php_ce_incomplete_class->create_object = count_incomplete_object;
    }
    return incomplete_object_count;
}

/* The values that `object` holds outside its properties. They are valid until the next call. */
const zval *ocp_get_internal_values(zend_object *object, int *count) {
    zval *values = NULL;
    *count = 0;
    if (object->handlers->get_gc != zend_std_get_gc) {
        object->handlers->get_gc(object, &values, count);
    }
    return values;
}

/* Receives the result of each __serialize(), __sleep() and Serializable::serialize() that a serializer calls. */
struct ocp_hook_observer {
    /* Returns false to abort the serializer. */
    bool (*accept_result)(void *context, zend_object *object, const zval *result);
    void *context;
    zend_fiber *fiber;
};

static struct ocp_hook_observer observer;
static void (*next_execute_ex)(zend_execute_data *);
static void (*next_execute_internal)(zend_execute_data *, zval *);

static void observe_user_call(zend_execute_data *frame);
static void observe_internal_call(zend_execute_data *frame, zval *result);

/* Diverts the calls that C code makes through zend_call_function(), until ocp_stop_observing_hooks(). */
void ocp_observe_hooks(bool (*accept_result)(void *, zend_object *, const zval *), void *context) {
    if (!observer.accept_result) {
        next_execute_ex = zend_execute_ex;
        next_execute_internal = zend_execute_internal;
        zend_execute_ex = observe_user_call;
        zend_execute_internal = observe_internal_call;
    }
    observer = (struct ocp_hook_observer){accept_result, context, EG(active_fiber)};
}

void ocp_stop_observing_hooks(void) {
    if (observer.accept_result) {
        zend_execute_ex = next_execute_ex;
        zend_execute_internal = next_execute_internal;
        observer.accept_result = NULL;
    }
}

/* The object whose serialization hook `frame` runs, or NULL. */
static zend_object *get_hook_receiver(const zend_execute_data *frame) {
    zend_string *name = frame->func->common.function_name;
    bool is_hook = name && Z_TYPE(frame->This) == IS_OBJECT &&
                   (zend_string_equals_literal_ci(name, "__serialize") ||
                    zend_string_equals_literal_ci(name, "__sleep") || zend_string_equals_literal_ci(name, "serialize"));
    return is_hook ? Z_OBJ(frame->This) : NULL;
}

static void report_result(zend_object *receiver, zval *result) {
    if (receiver && result && observer.accept_result && !EG(exception) &&
        !observer.accept_result(observer.context, receiver, result)) {
        zend_throw_error(NULL, "The value cannot be stored in the object cache");
    }
}

/* PHP code always runs with the engine's own executors, so it may compile, re-enter the cache or switch Fibers. */
static void observe_user_call(zend_execute_data *frame) {
    struct ocp_hook_observer paused = observer;
    zend_object *receiver = get_hook_receiver(frame);
    zval *result = frame->return_value;
    ocp_stop_observing_hooks();
    zend_execute_ex(frame);
    /* The garbage collector may run a destructor in a Fiber that outlives the serializer. */
    if (paused.fiber == EG(active_fiber)) {
        ocp_observe_hooks(paused.accept_result, paused.context);
        report_result(receiver, result);
    }
}

static void observe_internal_call(zend_execute_data *frame, zval *result) {
    (next_execute_internal ? next_execute_internal : execute_internal)(frame, result);
    report_result(get_hook_receiver(frame), result);
}
