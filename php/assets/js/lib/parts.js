// The small pieces that the views are made of.

import { byId, el, fill, uniqueId } from './dom.js';

const { __ } = wp.i18n;

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Query} [attributes]
 */
export function button(label, action, attributes = {}) {
  const element = el('button', { type: 'button', class: 'button', ...attributes }, label);
  element.addEventListener('click', () => element.ariaDisabled === 'true' || action());
  return element;
}

/**
 * Marks a button as busy while its work lasts. Unlike a disabled button, it keeps the focus.
 *
 * @param {HTMLButtonElement} element
 * @param {() => Promise<unknown>} work
 */
export async function whileBusy(element, work) {
  element.ariaDisabled = 'true';
  try {
    await work();
  } finally {
    element.ariaDisabled = null;
  }
}

/** @param {string} label */
export function checkbox(label) {
  const input = el('input', { type: 'checkbox' });
  return { input, element: el('label', 'oxide-field', input, label) };
}

/**
 * A titled panel.
 *
 * @param {{title: string, description?: string, tools?: Child}} heading
 * @param {...Child} children
 */
export function section({ title, description, tools }, ...children) {
  const id = uniqueId();
  const text = el('div', {}, el('h2', { id }, title), description && muted(description));
  const header = el('div', 'oxide-section-header', text, tools && el('div', 'oxide-row', tools));
  return el('section', { class: 'oxide-panel', 'aria-labelledby': id }, header, children);
}

/**
 * @param {Tone} tone
 * @param {...Child} children
 */
export function callout(tone, ...children) {
  return el('div', `oxide-callout is-${tone}`, children);
}

/**
 * Says that there is nothing to show, and what to do about it.
 *
 * @param {string} title
 * @param {...Child} advice
 */
export function empty(title, ...advice) {
  return el('div', 'oxide-empty', el('p', {}, el('strong', {}, title)), el('p', {}, advice));
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return el('span', `oxide-badge is-${tone}`, text);
}

/** @param {...Child} children */
export function muted(...children) {
  return el('p', 'oxide-muted', children);
}

/** @param {string} text */
export function code(text) {
  return el('code', { dir: 'ltr' }, text);
}

/** @param {string} message from the server, which puts commands between backticks */
export function prose(message) {
  return message.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el('kbd', { dir: 'ltr' }, part) : part));
}

/**
 * @param {Child} summary
 * @param {...Child} children
 */
export function disclosure(summary, ...children) {
  return el('details', 'oxide-details', el('summary', {}, summary), children);
}

/** @param {string[]} lines a report's caveats */
export function notes(lines) {
  const items = lines.map((line) => el('li', {}, prose(line)));
  return lines.length > 0 && disclosure(__('About these figures', 'oxide-cache'), el('ul', 'oxide-notes', items));
}

/** @param {[string, Child][]} pairs those without a value are left out */
export function facts(pairs) {
  const rows = pairs.map(([name, value]) => value && el('div', {}, el('dt', {}, name), el('dd', {}, value)));
  return el('dl', 'oxide-facts', rows);
}

/**
 * A bar that illustrates a figure next to it.
 *
 * @param {number} share from 0 to 1
 * @param {Tone} [tone]
 */
export function bar(share, tone = 'neutral') {
  const level = el('span');
  level.style.inlineSize = `${Math.min(1, share) * 100}%`;
  return el('span', { class: `oxide-bar is-${tone}`, 'aria-hidden': 'true' }, level);
}

/**
 * Reports the outcome of an action at the top of the screen, and to screen readers.
 *
 * @param {string} message
 */
export function announce(message) {
  fill(byId('oxide-messages'), el('div', 'notice notice-success inline', el('p', {}, message)));
  wp.a11y.speak(message);
}
