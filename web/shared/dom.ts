// Both pages write only text nodes, so nothing that a user names can become markup.

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no element ${id}`);
  return element as T;
}

/** Leaves equal text alone, so that a selection in it lasts. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

export function make<K extends keyof HTMLElementTagNameMap>(tag: K, text = ""): HTMLElementTagNameMap[K] {
  const element = document.createElement(tag);
  element.textContent = text;
  return element;
}

/** Gives a parent exactly so many children, and keeps those that it has. */
export function children<K extends keyof HTMLElementTagNameMap>(
  parent: Element,
  tag: K,
  count: number,
): HTMLElementTagNameMap[K][] {
  while (parent.children.length > count) parent.lastElementChild?.remove();
  while (parent.children.length < count) parent.append(make(tag));
  return [...parent.children] as HTMLElementTagNameMap[K][];
}
