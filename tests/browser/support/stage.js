import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const PHP = process.env.OCP_PHP || 'php';

/** The group that the noisy plugin writes to. */
export const MARKUP = '<img src=x onerror=alert(1)>';

/** Real WordPress, MariaDB and Redis, run by Stage.php. */
export class Stage {
  #php = spawn(PHP, ['-d', 'display_errors=stderr', fileURLToPath(new URL('serve.php', import.meta.url))], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  #exited = once(this.#php, 'exit');
  #replies = createInterface({ input: this.#php.stdout })[Symbol.asyncIterator]();

  async call(method, ...values) {
    this.#php.stdin.write(`${JSON.stringify([method, values])}\n`);
    const line = await this.#replies.next();
    const reply = line.done ? { error: 'The stage has ended.' } : JSON.parse(line.value);
    if (reply.error) {
      throw new Error(reply.error);
    }
    return reply.value;
  }

  async close() {
    this.#php.stdin.end();
    await this.#exited;
  }
}
