import { expect, it } from "vitest";
import { countedRows } from "./counts/rows.js";
import { isMet } from "./report.js";

const rows = countedRows({
  widgets: { few: 1, some: 10, many: 100 },
  subnets: { few: 2, many: 8 },
  targets: [10, 100],
  tenantsPerAccount: 1,
  children: { few: 2, many: 6 },
  longJobSeconds: 20,
  // What the engine takes at these sizes, so that a change which adds a request is noticed.
  most: { resource: 8.5, subnet: 170, job: 45, longJob: 72 },
});

it.each(Object.values(rows))("$title stays within its requests", async ({ measure }) => {
  const figures = await measure();
  expect(figures.some(({ atMost }) => atMost !== undefined)).toBe(true);
  expect(figures.filter((figure) => !isMet(figure))).toEqual([]);
});
