import { get, post } from './api.js';
import { confirmAction } from './dialog.js';
import { el } from './dom.js';
import * as format from './format.js';
import { announce, callout } from './parts.js';
import { loaded } from './region.js';

const { __, _n, sprintf } = wp.i18n;

/** @param {() => unknown} done */
export function flushAll(done) {
  const title = oxideCache.multisite
    ? __('Flush the cache of every site?', 'oxide-cache')
    : __('Flush the cache?', 'oxide-cache');
  confirmFlush('all', {}, { title, success: __('The cache was flushed.', 'oxide-cache') }, done);
}

/**
 * @param {number} site
 * @param {() => unknown} done
 */
export function flushSite(site, done) {
  const texts = {
    title: oxideCache.managesNetwork
      ? /* translators: %s: a site's address. */
        sprintf(__('Flush the cache of %s?', 'oxide-cache'), format.site(site))
      : __('Flush the cache of this site?', 'oxide-cache'),
    reach: oxideCache.siteFlushIsShared && __('The global groups, which all sites share, go with it.', 'oxide-cache'),
    success: __('The site’s cache was flushed.', 'oxide-cache'),
  };
  confirmFlush('site', { site }, texts, done);
}

/**
 * @param {string} group
 * @param {() => unknown} done
 */
export function flushGroup(group, done) {
  const texts = {
    /* translators: %s: the name of a cache group. */
    title: sprintf(__('Flush the group “%s”?', 'oxide-cache'), group),
    reach: oxideCache.multisite && __('The group is flushed on every site of the network.', 'oxide-cache'),
    /* translators: %s: the name of a cache group. */
    success: sprintf(__('The group “%s” was flushed.', 'oxide-cache'), group),
  };
  confirmFlush('group', { group }, texts, done);
}

/**
 * How many keys a preview matched, and whether that is a sample.
 *
 * @param {Preview} preview
 */
export function describePreview({ sample, matched, examined, estimate }) {
  if (!sample && matched === 0) {
    return __('No keys are affected.', 'oxide-cache');
  }
  if (!sample) {
    /* translators: %s: a number of keys. */
    const text = _n('%s key is affected.', '%s keys are affected.', matched, 'oxide-cache');
    return sprintf(text, format.integer(matched));
  }
  /* translators: 1: a number of keys, 2: a larger number of keys. */
  const text = __('This is a sample: %1$s of the %2$s keys examined are affected.', 'oxide-cache');
  /* translators: %s: a number of keys. */
  const scaled = estimate ? sprintf(__('That suggests about %s in all.', 'oxide-cache'), format.compact(estimate)) : '';
  return `${sprintf(text, format.integer(matched), format.integer(examined))} ${scaled}`;
}

/**
 * @param {'all' | 'site' | 'group'} scope
 * @param {Query} target
 * @param {{title: string, reach?: string | false, success: string}} texts
 * @param {() => unknown} done
 */
function confirmFlush(scope, target, { title, reach, success }, done) {
  const effect = __('What was cached is built again as it is needed, so pages are slower for a while.', 'oxide-cache');
  const preview = loaded(async (signal) =>
    callout('neutral', el('p', {}, describePreview(await get('flush/preview', target, signal)))),
  );
  preview.element.ariaLive = 'polite';
  confirmAction({
    title,
    body: [reach && el('p', {}, reach), el('p', {}, effect), preview.element],
    label: __('Flush', 'oxide-cache'),
    action: () => post('flush', { scope, ...target }),
    done() {
      announce(success);
      done();
    },
  });
}
