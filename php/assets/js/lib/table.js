import { el, fill, focus } from './dom.js';
import { integer } from './format.js';
import { button } from './parts.js';

const { __, sprintf } = wp.i18n;

/**
 * A table that sorts by its columns and shows long lists a page at a time. The first column heads each row.
 *
 * @template Row
 * @param {{caption: string, columns: Column<Row>[], rows: Row[], sortBy?: number, pageSize?: number, stacks?: boolean}} options
 *   with `stacks`, each row becomes a block on a phone
 * @returns {{element: HTMLElement, update: (rows: Row[]) => void}}
 */
export function dataTable({ caption, columns, rows, sortBy = -1, pageSize = 10, stacks = columns.length > 2 }) {
  let descending = true;
  let shown = pageSize;
  const headers = columns.map(header);
  const body = el('tbody');
  const footer = el('div', 'oxide-row oxide-more');
  const head = el('thead', {}, el('tr', {}, headers));
  const style = stacks ? 'oxide-table is-stacking' : 'oxide-table';
  const grid = el('table', style, el('caption', 'screen-reader-text', caption), head, body);
  const scroller = el('div', { class: 'oxide-scroll', role: 'group', 'aria-label': caption, tabindex: 0 }, grid);

  /**
   * @param {Column<Row>} column
   * @param {number} index
   */
  function header(column, index) {
    const sort = () => {
      descending = sortBy === index ? !descending : Boolean(column.numeric);
      sortBy = index;
      draw();
    };
    const label = column.sort ? button(column.label, sort, { class: 'oxide-sort' }) : column.label;
    return el('th', { scope: 'col', class: column.numeric && 'is-numeric' }, label);
  }

  /** @param {Row} row */
  function line(row) {
    const cells = columns.map(({ label, cell, numeric }, index) =>
      index === 0
        ? el('th', { scope: 'row' }, cell(row))
        : el('td', { class: numeric && 'is-numeric', 'data-label': label }, cell(row)),
    );
    return el('tr', {}, cells);
  }

  function showMore() {
    const firstNew = shown;
    shown += Math.max(pageSize, 50);
    draw();
    focus(body.rows[firstNew]);
  }

  function draw() {
    const key = columns[sortBy]?.sort;
    const sorted = key ? [...rows].sort((a, b) => compare(key(a), key(b), descending)) : rows;
    const direction = descending ? 'descending' : 'ascending';
    headers.forEach((cell, index) => (cell.ariaSort = index === sortBy ? direction : null));
    fill(body, sorted.slice(0, shown).map(line));
    fill(footer, rows.length > shown && more(shown, rows.length, showMore));
  }

  draw();
  return {
    element: el('div', {}, scroller, footer),
    update(newRows) {
      rows = newRows;
      draw();
    },
  };
}

/**
 * A table whose rows do not change.
 *
 * @template Row
 * @param {Parameters<typeof dataTable<Row>>[0]} options
 */
export function table(options) {
  return dataTable(options).element;
}

/**
 * A sortable column of figures.
 *
 * @template Row
 * @param {string} label
 * @param {(row: Row) => number | null} value
 * @param {(value: number | null) => Child} [format]
 * @returns {Column<Row>}
 */
export function figures(label, value, format = integer) {
  return { label, cell: (row) => format(value(row)), sort: value, numeric: true };
}

/**
 * The foot of a list that is shown in part.
 *
 * @param {number} shown
 * @param {number} total
 * @param {() => void} showMore
 */
export function more(shown, total, showMore) {
  /* translators: 1: how many rows are shown, 2: how many there are. */
  const count = sprintf(__('Showing %1$s of %2$s', 'oxide-cache'), integer(shown), integer(total));
  const action = button(__('Show more', 'oxide-cache'), showMore, { class: 'button-link', 'data-focus': 'more' });
  return [el('span', 'oxide-muted', count), action];
}

const collator = new Intl.Collator(oxideCache.locale, { numeric: true });

/**
 * Rows without data come last in either direction.
 *
 * @param {number | string | null} a
 * @param {number | string | null} b
 * @param {boolean} descending
 */
function compare(a, b, descending) {
  if (a === null || b === null) {
    return Number(a === null) - Number(b === null);
  }
  const order = typeof a === 'number' && typeof b === 'number' ? a - b : collator.compare(String(a), String(b));
  return descending ? -order : order;
}
