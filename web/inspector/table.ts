import { byId, setText, showEach } from "../shared/dom.js";

export interface Row {
  cells: string[];
  swatch?: string;
  /** From 0 to 1, drawn as a bar under the row. */
  share?: number;
  pick?: () => void;
}

/** Rewrites a table's body in place, so that clicks, focus and selections outlast a report. */
export function fill<T>(id: string, items: T[], rowOf: (item: T) => Row): void {
  showEach(byId(id), "tr", items.map(rowOf), (row, { cells, swatch, share, pick }) => {
    showEach(row, "td", cells, setText);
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
