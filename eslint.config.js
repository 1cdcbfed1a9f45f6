import js from '@eslint/js';
import globals from 'globals';

const markup = 'Names of groups and plugins must stay text. Build elements with el().';

export default [
  { ignores: ['target', 'dist', 'fuzz', 'php/assets/vendor'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-shadow': 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  {
    files: ['php/assets/js/**'],
    languageOptions: { globals: { ...globals.browser, wp: 'readonly', uPlot: 'readonly', oxideCache: 'readonly' } },
    rules: {
      'no-console': 'error',
      'no-restricted-properties': [
        'error',
        { property: 'innerHTML', message: markup },
        { property: 'outerHTML', message: markup },
        { property: 'insertAdjacentHTML', message: markup },
      ],
    },
  },
  { files: ['tests/browser/**'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
