import { byId, children, setText } from "../shared/dom.js";

export interface Row {
  cells: string[];
  swatch?: string;
  /** From 0 to 1, drawn as a bar under the row. */
  share?: number;
  pick?: () => void;
}

/** Rewrites a table's body in place, so that clicks, focus and selections outlast a report. */
export function fill(id: string, rows: Row[]): void {
  const elements = children(byId(id), "tr", rows.length);
  rows.forEach(({ cells, swatch, share, pick }, i) => {
    const row = elements[i];
    if (!row) return;
    for (const [j, cell] of children(row, "td", cells.length).entries()) setText(cell, cells[j] ?? "");
    row.classList.toggle("swatch", swatch !== undefined);
    row.classList.toggle("bar", share !== undefined);
    row.style.setProperty("--swatch", swatch ?? "");
    row.style.setProperty("--share", `${100 * (share ?? 0)}%`);
    if (pick) row.tabIndex = 0;
    else row.removeAttribute("tabindex");
    row.onclick = pick ?? null;
    row.onkeydown = (event) => {
      if (event.key === "Enter") pick?.();
    };
  });
}
