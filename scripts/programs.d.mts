export function locate(program: string): string | undefined;
