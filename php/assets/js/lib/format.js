// Figures in the user's language. Null means "no data", and never shows as zero.

const { __, sprintf } = wp.i18n;
const { locale } = oxideCache;

export const NO_DATA = '–';

/**
 * @param {Intl.NumberFormatOptions} options
 * @returns {(value: number | null) => string}
 */
function formatter(options) {
  const format = new Intl.NumberFormat(locale, options);
  return (value) => (value === null ? NO_DATA : format.format(value));
}

export const integer = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: 'compact', maximumSignificantDigits: 3 });
export const rounded = formatter({ maximumSignificantDigits: 2 });
export const percent = formatter({ style: 'percent', minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const roundPercent = formatter({ style: 'percent', maximumSignificantDigits: 3 });
const hundredths = formatter({ maximumFractionDigits: 2 });
const tenths = formatter({ maximumFractionDigits: 1 });
const dates = new Intl.DateTimeFormat(locale, { month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });

/**
 * A measurement, with fewer decimals the larger it is.
 *
 * @param {number | null} value
 */
export function decimal(value) {
  if (value === null || value >= 100) {
    return integer(value);
  }
  if (value > 0 && value < 0.01) {
    return `< ${hundredths(0.01)}`;
  }
  return value >= 1 ? tenths(value) : hundredths(value);
}

/** @param {number | null} value */
export function milliseconds(value) {
  /* translators: %s: a number of milliseconds. */
  return value === null ? NO_DATA : sprintf(__('%s ms', 'oxide-cache'), decimal(value));
}

/** @param {number | null} value */
export function bytes(value) {
  if (value === null) {
    return NO_DATA;
  }
  const units = [
    /* translators: %s: a number of bytes. */
    __('%s B', 'oxide-cache'),
    /* translators: %s: a number of kilobytes. */
    __('%s KB', 'oxide-cache'),
    /* translators: %s: a number of megabytes. */
    __('%s MB', 'oxide-cache'),
    /* translators: %s: a number of gigabytes. */
    __('%s GB', 'oxide-cache'),
  ];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return sprintf(units[power], power === 0 ? integer(value) : decimal(value / 1024 ** power));
}

/** @param {number} seconds */
export function duration(seconds) {
  const units = Object.entries({ day: 86400, hour: 3600, minute: 60 });
  const [unit, size] = units.find(([, length]) => seconds >= length) ?? ['second', 1];
  return formatter({ style: 'unit', unit, maximumFractionDigits: 1 })(seconds / size);
}

/** @param {number} time Unix seconds */
export function dateTime(time) {
  return dates.format(time * 1000);
}

/** @param {string} label such as `plugin:woocommerce` */
export function component(label) {
  return oxideCache.components[label] || label;
}

/** @param {number | null} id */
export function site(id) {
  const listed = oxideCache.sites.find((candidate) => candidate.id === id);
  /* translators: %s: a site's ID. */
  return listed?.name ?? sprintf(__('site %s', 'oxide-cache'), String(id));
}
