const WIDTH = 30;
const REDRAW_MS = 100;

/** One line on standard error, and only if that is a terminal. */
export class ProgressBar {
  #drawnAt = -Infinity;
  #line = '';

  /** `share` is from 0 to 1, or undefined where the whole is not known. */
  show(share: number | undefined, text: string): void {
    if (!process.stderr.isTTY || performance.now() - this.#drawnAt < REDRAW_MS) return;
    this.#drawnAt = performance.now();
    const filled = Math.round(Math.min(share ?? 0, 1) * WIDTH);
    const bar =
      share === undefined
        ? ''
        : `${'█'.repeat(filled)}${'░'.repeat(WIDTH - filled)} ${Math.floor(Math.min(share, 1) * 100)}%  `;
    this.#line = `${bar}${text}`.slice(0, (process.stderr.columns || 80) - 1);
    process.stderr.write(`\r${this.#line}\u001b[K`);
  }

  clear(): void {
    if (this.#line) process.stderr.write('\r\u001b[K');
    this.#line = '';
  }
}
