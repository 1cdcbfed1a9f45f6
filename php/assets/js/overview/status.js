import { post } from '../lib/api.js';
import { confirmAction } from '../lib/dialog.js';
import { el } from '../lib/dom.js';
import { flushAll, flushSite } from '../lib/flush.js';
import { explainState, toneOf } from '../lib/health.js';
import { announce, button, code, muted, prose } from '../lib/parts.js';

const { __, sprintf } = wp.i18n;

/** @param {ViewContext} context */
export function statusCard(context) {
  const { status, reload } = context;
  const locked = __('WordPress may not change files here. Use `wp redis enable` or `wp redis disable`.', 'oxide-cache');
  return el(
    'section',
    'oxide-panel oxide-card',
    el('h2', {}, __('Status', 'oxide-cache')),
    el('p', `oxide-headline oxide-state is-${toneOf(status)}`, status.label),
    el('p', {}, explainState(status)),
    status.error && !status.message?.includes(status.error) && el('p', {}, code(status.error)),
    status.dropin?.can_modify === false && muted(prose(locked)),
    el(
      'div',
      'oxide-row oxide-card-actions',
      !status.available && button(__('Check again', 'oxide-cache'), reload, { 'data-focus': 'check' }),
      status.state === 'connected' && flushButtons(reload),
      dropInButtons(context),
    ),
  );
}

/** @param {() => unknown} done */
function flushButtons(done) {
  const { multisite, managesNetwork, siteFlushIsShared, site, currentSite } = oxideCache;
  const all = multisite ? __('Flush all sites', 'oxide-cache') : __('Flush cache', 'oxide-cache');
  const one = () => flushSite(site ?? currentSite, done);
  return [
    multisite &&
      (managesNetwork || !siteFlushIsShared) &&
      button(__('Flush this site', 'oxide-cache'), one, { 'data-focus': 'flush-site' }),
    managesNetwork && button(all, () => flushAll(done), { 'data-focus': 'flush-all' }),
  ];
}

/** @param {ViewContext} context */
function dropInButtons({ status, reload }) {
  const { dropin } = status;
  if (!dropin?.can_modify) {
    return null;
  }
  // While the other cache's plugin is active, the server refuses and says how to deactivate it.
  const force = dropin.state === 'foreign' && dropin.rivals.length === 0;

  /**
   * @param {'enable' | 'disable' | 'update'} action
   * @param {{label: string, title: string, effect: string, success: string}} texts
   */
  function offer(action, { label, title, effect, success }) {
    const reach = oxideCache.multisite && el('p', {}, __('This applies to every site of the network.', 'oxide-cache'));
    const ask = () =>
      confirmAction({
        title,
        label,
        body: [el('p', {}, effect), reach],
        action: () => post('dropin', { action, force }),
        done() {
          announce(success);
          reload();
        },
      });
    const style = action === 'disable' ? 'button-link button-link-delete' : 'button button-primary';
    return button(label, ask, { class: style, 'data-focus': 'dropin' });
  }

  if (dropin.state === 'missing' || dropin.state === 'foreign') {
    return status.available && offer('enable', enableTexts(dropin));
  }
  return [
    dropin.state === 'outdated' &&
      offer('update', {
        label: __('Update drop-in', 'oxide-cache'),
        title: __('Update the drop-in?', 'oxide-cache'),
        effect: __('wp-content/object-cache.php is replaced with this plugin’s version.', 'oxide-cache'),
        success: __('The drop-in was updated.', 'oxide-cache'),
      }),
    offer('disable', {
      label: __('Disable', 'oxide-cache'),
      title: __('Disable the object cache?', 'oxide-cache'),
      effect: __('wp-content/object-cache.php is removed. Every request then asks the database again.', 'oxide-cache'),
      success: __('The object cache was disabled.', 'oxide-cache'),
    }),
  ];
}

/** @param {NonNullable<Status['dropin']>} dropin */
function enableTexts({ state, name }) {
  const success = __('The object cache was enabled.', 'oxide-cache');
  if (state === 'missing') {
    return {
      label: __('Enable', 'oxide-cache'),
      title: __('Enable the object cache?', 'oxide-cache'),
      effect: __('wp-content/object-cache.php is installed, and WordPress keeps its cache in Redis.', 'oxide-cache'),
      success,
    };
  }
  /* translators: %s: the name of another object cache. */
  const effect = __(
    'wp-content/object-cache.php belongs to %s, which stops working once it is replaced.',
    'oxide-cache',
  );
  return {
    label: __('Replace drop-in', 'oxide-cache'),
    title: __('Replace the other object cache?', 'oxide-cache'),
    effect: sprintf(effect, name || __('another plugin', 'oxide-cache')),
    success,
  };
}
