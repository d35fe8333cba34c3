/** A list that keeps its storage when it is cleared, which an array does not. */
export class ReusedList<T> {
  private readonly items: (T | undefined)[] = [];
  length = 0;

  push(item: T): void {
    this.items[this.length++] = item;
  }

  at(index: number): T {
    return this.items[index] as T;
  }

  clear(): void {
    this.items.fill(undefined, 0, this.length);
    this.length = 0;
  }
}
