import { el } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { bar, code, facts, muted, section } from '../lib/parts.js';

const { __, _n, sprintf } = wp.i18n;

/** @param {Status} status */
export function memory({ redis, worker }) {
  return section({ title: __('Memory', 'oxide-cache') }, redis && redisMemory(redis), workerMemory(worker));
}

/** @param {Status} status */
export function connection({ config, redis, versions, debts }) {
  if (!config) {
    return null;
  }
  const tls = config.tls && ` (${__('TLS', 'oxide-cache')})`;
  return section(
    { title: __('Connection', 'oxide-cache') },
    facts([
      [
        __('Server', 'oxide-cache'),
        redis?.version && el('span', 'oxide-name', `${redis.server ?? ''} ${redis.version}`),
      ],
      [__('Address', 'oxide-cache'), [code(config.servers.join(', ')), tls]],
      [__('Topology', 'oxide-cache'), redis && el('span', 'oxide-name', redis.topology)],
      [__('Latency', 'oxide-cache'), redis && format.milliseconds(redis.latency_ms)],
      [__('Key prefix', 'oxide-cache'), code(config.prefix)],
      [__('Settings from', 'oxide-cache'), config.source],
      [__('Preset', 'oxide-cache'), config.preset],
      [__('Extension', 'oxide-cache'), versions?.extension],
      [__('Invalidations waiting', 'oxide-cache'), debts ? format.integer(debts) : null],
    ]),
  );
}

/** @param {NonNullable<Status['redis']>} redis */
function redisMemory(redis) {
  const title = __('Redis', 'oxide-cache');
  if (redis.used_memory === null) {
    return gauge(title, format.NO_DATA, null, __('This server does not report its memory.', 'oxide-cache'));
  }
  const details = sprintf(
    /* translators: 1: a number of keys, 2: a number of keys, 3: a Redis setting, such as "allkeys-lru". */
    __('Keys in the database: %1$s. Evicted: %2$s. Policy: %3$s.', 'oxide-cache'),
    format.integer(redis.keys),
    format.integer(redis.evicted_keys),
    redis.eviction_policy ?? format.NO_DATA,
  );
  if (!redis.max_memory) {
    /* translators: %s: an amount of memory. */
    return gauge(title, sprintf(__('%s, no limit', 'oxide-cache'), format.bytes(redis.used_memory)), null, details);
  }
  const share = redis.used_memory / redis.max_memory;
  const level = bar(share, share > 0.9 ? 'warning' : 'neutral');
  return gauge(title, usage(redis.used_memory, redis.max_memory), level, details);
}

/** @param {Status['worker']} worker */
function workerMemory(worker) {
  const title = __('PHP worker', 'oxide-cache');
  if (!worker?.budget) {
    const why = __('It needs the drop-in, client tracking in Redis and a worker_memory above 0.', 'oxide-cache');
    return gauge(title, __('Off', 'oxide-cache'), null, why);
  }
  /* translators: %s: a number of cache entries. */
  const entries = _n(
    'The worker that answered holds %s entry. Each worker has its own.',
    'The worker that answered holds %s entries. Each worker has its own.',
    worker.entries,
    'oxide-cache',
  );
  const details = sprintf(entries, format.integer(worker.entries));
  return gauge(title, usage(worker.used, worker.budget), bar(worker.used / worker.budget), details);
}

/**
 * @param {number} used
 * @param {number} limit
 */
function usage(used, limit) {
  /* translators: 1: an amount of memory, 2: its limit. */
  return sprintf(__('%1$s of %2$s', 'oxide-cache'), format.bytes(used), format.bytes(limit));
}

/**
 * @param {string} title
 * @param {string} reading
 * @param {Child} level
 * @param {string} details
 */
function gauge(title, reading, level, details) {
  const heading = el('div', 'oxide-row', el('h3', {}, title), el('span', {}, reading));
  return el('div', 'oxide-gauge', heading, level, muted(details));
}
