/**
 * Stands for the object that `create` returns, and creates it when it is first read. A schema takes long to build, and
 * a process uses few of them. The object must not be an array, and is not written to.
 */
export function lazy<T extends object>(create: () => T): T {
  let value: T | undefined;
  const getValue = (): T => {
    value ??= create();
    return value;
  };
  return new Proxy({} as T, {
    get: (_, key) => Reflect.get(getValue(), key),
    has: (_, key) => key in getValue(),
    ownKeys: () => Reflect.ownKeys(getValue()),
    getOwnPropertyDescriptor(_, key) {
      const found = Reflect.getOwnPropertyDescriptor(getValue(), key);
      // A proxy may call a property fixed only if its own target has it.
      return found && { ...found, configurable: true };
    },
  });
}
