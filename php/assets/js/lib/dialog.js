import { byId, el, fill, uniqueId } from './dom.js';
import { button, whileBusy } from './parts.js';
import { failure } from './region.js';

const { __ } = wp.i18n;

/**
 * Asks before an action, and runs it. If it fails, the dialog stays open and says why.
 *
 * @param {{title: string, body: Child, label: string, action: () => Promise<unknown>, done: () => unknown}} options
 */
export function confirmAction({ title, body, label, action, done }) {
  const [titleId, bodyId] = [uniqueId(), uniqueId()];
  const dialog = el('dialog', { class: 'oxide-dialog', 'aria-labelledby': titleId, 'aria-describedby': bodyId });
  const problem = el('div');
  const cancel = button(__('Cancel', 'oxide-cache'), () => dialog.close(), { autofocus: true });
  const accept = button(label, () => whileBusy(cancel, () => whileBusy(accept, run)), {
    class: 'button button-primary',
  });

  async function run() {
    fill(problem);
    try {
      await action();
    } catch (error) {
      fill(problem, failure(error));
      return;
    }
    dialog.close();
    done();
  }

  const actions = el('div', 'oxide-row oxide-dialog-actions', cancel, accept);
  fill(dialog, el('h2', { id: titleId }, title), el('div', { id: bodyId }, body), problem, actions);
  // An action that has been sent cannot be called back.
  dialog.addEventListener('cancel', (event) => accept.ariaDisabled === 'true' && event.preventDefault());
  dialog.addEventListener('close', () => dialog.remove());
  byId('oxide-view').after(dialog);
  dialog.showModal();
}
