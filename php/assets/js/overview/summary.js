import { el } from '../lib/dom.js';
import { addressWith } from '../lib/filters.js';
import * as format from '../lib/format.js';
import { muted } from '../lib/parts.js';
import { whyNoData } from '../lib/sampling.js';

const { __, sprintf } = wp.i18n;

/** @param {Summary} summary */
export function summaryCards(summary) {
  return [
    card(__('Lookups saved', 'oxide-cache'), savings(summary)),
    card(__('Plugin to look at', 'oxide-cache'), attention(summary)),
  ];
}

/**
 * @param {string} title
 * @param {Child} content
 */
function card(title, content) {
  return el('section', 'oxide-panel oxide-card', el('h2', {}, title), content);
}

/**
 * @param {string} headline
 * @param {string} text
 */
function statement(headline, text) {
  return [el('p', 'oxide-headline', el('bdi', {}, headline)), el('p', {}, text)];
}

/** @param {Summary} summary */
function savings(summary) {
  if (summary.saved === null) {
    return statement(__('No data yet', 'oxide-cache'), whyNoData(summary));
  }
  /* translators: %s: a number. */
  const text = __(
    'About %s values per request came from the cache, and were not queried or computed again.',
    'oxide-cache',
  );
  return [
    statement(format.integer(summary.saved), sprintf(text, format.rounded(summary.saved_per_request))),
    muted(__('An estimate for the chosen period.', 'oxide-cache')),
  ];
}

/** @param {Summary} summary */
function attention(summary) {
  if (summary.sampled_requests === 0) {
    return statement(__('No data yet', 'oxide-cache'), whyNoData(summary));
  }
  const text = summary.attention
    ? statement(summary.attention.name, summary.attention.reason)
    : statement(__('None', 'oxide-cache'), __('No plugin or theme used the cache in the sample.', 'oxide-cache'));
  const link = el('a', { href: addressWith({ tab: 'insights' }) }, __('See all insights', 'oxide-cache'));
  return [text, el('p', 'oxide-card-actions', link)];
}
