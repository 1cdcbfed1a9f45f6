<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache\Fixtures;

use ReflectionFunction;

/** Describes what the current process declares, by reflection. */
final class Signatures
{
    public static function inNamespace(string $namespace): array
    {
        $inside = static fn($name) => stripos($name, $namespace) === 0;
        $declared = array_filter(get_defined_constants(), $inside, ARRAY_FILTER_USE_KEY);
        foreach (array_filter(array_merge(...array_values(get_defined_functions())), $inside) as $name) {
            $function = new ReflectionFunction($name);
            $parameters = array_map(static fn($parameter) => trim(
                "{$parameter->getType()} " . self::parameter($parameter),
            ), $function->getParameters());
            $declared[$function->name] = '(' . implode(', ', $parameters) . "): {$function->getReturnType()}";
        }
        $declared += array_fill_keys(array_filter(get_declared_classes(), $inside), 'class');
        ksort($declared);
        return $declared;
    }

    /** The functions that WordPress expects a drop-in to replace. */
    public static function functionsOfCore(): array
    {
        $files = array_map(static fn($name) => ABSPATH . WPINC . "/{$name}.php", ['cache', 'cache-compat']);
        $names = array_filter(get_defined_functions()['user'], static fn($name) => in_array(
            (new ReflectionFunction($name))->getFileName(),
            $files,
            true,
        ));
        return array_combine($names, $names);
    }

    public static function parameters(string $function): array
    {
        return array_map(self::parameter(...), (new ReflectionFunction($function))->getParameters());
    }

    private static function parameter($parameter): string
    {
        $default = $parameter->isDefaultValueAvailable() ? ' = ' . json_encode($parameter->getDefaultValue()) : '';
        return (
            ($parameter->isPassedByReference() ? '&' : '')
            . ($parameter->isVariadic() ? '...' : '')
            . $parameter->name
            . $default
        );
    }
}
