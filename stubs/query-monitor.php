<?php

/** The members of Query Monitor's classes that the panel relies on. */

declare(strict_types=1);

// @mago-expect lint:class-name
abstract class QM_Collector
{
    /** @var string */
    public $id = '';
}

// @mago-expect lint:class-name
// @mago-expect lint:single-class-per-file
abstract class QM_Output_Html
{
    public function __construct(QM_Collector $collector) {}

    /**
     * @param array<string, mixed> $menu
     * @return array<string, mixed>
     */
    public function admin_menu(array $menu): array
    {
        return $menu;
    }

    protected function before_non_tabular_output(): void {}

    protected function after_non_tabular_output(): void {}
}
