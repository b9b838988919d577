export function assertOneOf<T>(description: string, actual: T | undefined, allowed: T[]): void {
  if (actual === undefined || allowed.includes(actual)) return;
  throw new Error(`${description} was ${actual}, but must be ${allowed.join(" or ")}.`);
}
