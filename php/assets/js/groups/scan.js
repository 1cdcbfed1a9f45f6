import { get } from '../lib/api.js';

/** One pass over the keys, a response at a time. It can be stopped, and resumed from where it was. */
export class GroupScan {
  /** @type {Map<string, Group>} */
  #groups = new Map();
  /** @type {string | null} */
  #cursor = null;
  #controller = new AbortController();
  #query;

  progress = 0;
  done = false;
  memoryDenied = false;

  /** @param {{site: number | null, memory: boolean}} query */
  constructor(query) {
    this.#query = query;
  }

  get groups() {
    return [...this.#groups.values()];
  }

  /**
   * Resolves when the scan is done or cancelled.
   *
   * @param {() => void} advanced called after each response
   */
  async run(advanced) {
    const { signal } = (this.#controller = new AbortController());
    try {
      while (!this.done) {
        const page = await get('groups/scan', { ...this.#query, cursor: this.#cursor }, signal);
        signal.throwIfAborted();
        this.#add(page);
        advanced();
      }
    } catch (error) {
      if (!signal.aborted) {
        throw error;
      }
    }
  }

  cancel() {
    this.#controller.abort();
  }

  /**
   * Counts the live keys of a flushed group as dead.
   *
   * @param {string} name
   */
  flushed(name) {
    for (const group of this.groups.filter((candidate) => candidate.group === name)) {
      group.dead += group.keys;
      group.keys = 0;
    }
  }

  /** @param {GroupPage} page */
  #add(page) {
    for (const group of page.groups) {
      const id = `${group.global}:${group.group}`;
      const known = this.#groups.get(id);
      if (known) {
        known.keys += group.keys;
        known.dead += group.dead;
        known.bytes = known.bytes === null || group.bytes === null ? null : known.bytes + group.bytes;
      } else {
        this.#groups.set(id, group);
      }
    }
    this.#cursor = page.cursor;
    this.progress = page.progress;
    this.done = page.done;
    this.memoryDenied ||= this.#query.memory && !page.memory;
  }
}
