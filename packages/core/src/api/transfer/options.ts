import { invalid } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';

export interface TransferProgress {
  /** An export checks after copying that nothing has changed. An import checks the file before it copies. */
  readonly phase: 'copying' | 'checking';
  /** In operations. */
  readonly done: number;
  readonly total: number;
}

export interface TransferOptions {
  /** Called about once for every thousand operations. */
  onProgress?(progress: TransferProgress): void;
}

export function checkTransfer(subject: string, file: unknown, options: TransferOptions): void {
  checkKeys(subject, options, ['onProgress']);
  if (typeof file !== 'string' || ['', '-'].includes(file.trim()))
    throw invalid(`The file of ${subject}`, file, 'must be the path of a file. A pipe will not do.');
  if (options.onProgress !== undefined && typeof options.onProgress !== 'function')
    throw invalid('onProgress', options.onProgress, 'must be a function.');
}
