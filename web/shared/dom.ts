// Both pages write only text nodes, so nothing that a user names can become markup.

type Tag = keyof HTMLElementTagNameMap;

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no element ${id}`);
  return element as T;
}

/** Leaves equal text alone, so that a selection in it lasts. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

export function make(tag: Tag, text = ""): HTMLElement {
  const element = document.createElement(tag);
  element.textContent = text;
  return element;
}

/** Gives a parent one child for each item. It keeps the children that it has, and `show` rewrites them. */
export function showEach<T>(parent: Element, tag: Tag, items: T[], show: (child: HTMLElement, item: T) => void): void {
  while (parent.children.length > items.length) parent.lastElementChild?.remove();
  while (parent.children.length < items.length) parent.append(make(tag));
  for (const [i, item] of items.entries()) show(parent.children[i] as HTMLElement, item);
}
