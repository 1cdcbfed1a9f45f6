import { el } from './dom.js';
import { integer, roundPercent } from './format.js';
import { badge } from './parts.js';

const { __, _n, sprintf } = wp.i18n;

/**
 * Marks a report as a sample, and says what it lacks.
 *
 * @param {Sampled} report
 * @param {boolean} overflow
 */
export function samplingMarks({ sample_rate: rate, sampled_requests: requests, coverage }, overflow) {
  /* translators: %s: a number of requests. */
  const size = _n('Sample of %s request', 'Sample of %s requests', requests, 'oxide-cache');
  /* translators: %s: a percentage. */
  const share = __('%s of requests are sampled', 'oxide-cache');
  /* translators: 1: a number of hours, 2: a larger number of hours. */
  const hours = _n('Data for %1$d of %2$d hour', 'Data for %1$d of %2$d hours', coverage.hours, 'oxide-cache');
  return el(
    'p',
    'oxide-row oxide-marks',
    badge('neutral', sprintf(size, integer(requests))),
    rate > 0
      ? badge('neutral', sprintf(share, roundPercent(rate)))
      : badge('warning', __('Sampling is off', 'oxide-cache')),
    badge('neutral', sprintf(hours, coverage.recorded, coverage.hours)),
    overflow && badge('warning', __('Overflow: not every group is listed', 'oxide-cache')),
    damageMark(coverage),
  );
}

/** @param {Coverage} coverage */
export function damageMark({ damaged }) {
  /* translators: %d: a number of hours. */
  const text = _n('%d damaged hour is left out', '%d damaged hours are left out', damaged, 'oxide-cache');
  return damaged > 0 && badge('warning', sprintf(text, damaged));
}

/** @param {{sample_rate: number}} report */
export function whyNoData({ sample_rate: rate }) {
  if (rate === 0) {
    return __('Sampling is off. Set insights_sample_rate above 0 in WP_REDIS_CONFIG to turn it on.', 'oxide-cache');
  }
  /* translators: %s: a percentage. */
  const text = __('%s of requests are sampled. Come back after some visits, or choose a longer period.', 'oxide-cache');
  return sprintf(text, roundPercent(rate));
}
