import type { AttributeValue } from "@aws-sdk/client-dynamodb";
import { type Check, type Item, is, type Update, type Value } from "../store/table.js";

/** A value in DynamoDB's wire form. */
function toAttribute(value: Value): AttributeValue {
  return typeof value === "number" ? { N: String(value) } : { S: value };
}

/** An item from DynamoDB's wire form. */
export function fromAttributes(attributes: Record<string, AttributeValue>): Item {
  const item: Record<string, Value> = {};
  for (const name of Object.keys(attributes)) item[name] = attributes[name]?.S ?? Number(attributes[name]?.N);
  return item as Item;
}

type Group = Extract<Check, { checks: unknown }>;

/** DynamoDB has no literal for true or false, which is what an empty group stands for. */
const EITHER_WAY = [is.present("pk"), is.absent("pk")];

/** The operands of a group, with those of any group within it that needs no parentheses. */
function operandsOf({ op, checks }: Group): Check[] {
  return checks.flatMap((check) => {
    if (!("checks" in check) || (check.op !== op && check.checks.length !== 1)) return [check];
    return operandsOf({ op, checks: check.checks });
  });
}

/** dynalite parses the last operand of each group twice over, so the quickest to parse go last. */
const effortOf = (check: Check): number => ("checks" in check ? 2 : "value" in check ? 0 : 1);

/** Builds the expressions of one request. Every name and value goes in by placeholder. */
export class Expressions {
  readonly #names: string[] = [];
  readonly #values: Value[] = [];

  /** A condition, key condition or filter. */
  condition(check: Check): string {
    switch (check.op) {
      case "exists":
        return `attribute_exists(${this.#name(check.attribute)})`;
      case "absent":
        return `attribute_not_exists(${this.#name(check.attribute)})`;
      case "and":
      case "or":
        return this.#join(check);
      default:
        return this.compare(check.attribute, check.op, check.value);
    }
  }

  /** One comparison. */
  compare(attribute: string, op: "=" | "<" | "<=" | ">" | ">=" | "begins_with", value: Value): string {
    const [name, operand] = [this.#name(attribute), this.#value(value)];
    return op === "begins_with" ? `begins_with(${name}, ${operand})` : `${name} ${op} ${operand}`;
  }

  /** An update expression. */
  update({ set = {}, add = {} }: Update): string {
    const clauses = { SET: [] as string[], REMOVE: [] as string[], ADD: [] as string[] };
    for (const [name, value] of Object.entries(set)) {
      if (value === undefined) clauses.REMOVE.push(this.#name(name));
      else clauses.SET.push(`${this.#name(name)} = ${this.#value(value)}`);
    }
    for (const [name, value] of Object.entries(add)) clauses.ADD.push(`${this.#name(name)} ${this.#value(value)}`);
    const used = Object.entries(clauses).filter(([, parts]) => parts.length > 0);
    // An expression cannot be empty, and moto fails without one.
    if (used.length === 0) return `REMOVE ${this.#name("nothing")}`;
    return used.map(([verb, parts]) => `${verb} ${parts.join(", ")}`).join(" ");
  }

  /** The placeholders used so far. DynamoDB refuses empty maps. */
  placeholders(): {
    ExpressionAttributeNames: Record<string, string> | undefined;
    ExpressionAttributeValues: Record<string, AttributeValue> | undefined;
  } {
    const names = this.#names.map((name, i) => [`#n${i}`, name] as const);
    const values = this.#values.map((value, i) => [`:v${i}`, toAttribute(value)] as const);
    return {
      ExpressionAttributeNames: names.length > 0 ? Object.fromEntries(names) : undefined,
      ExpressionAttributeValues: values.length > 0 ? Object.fromEntries(values) : undefined,
    };
  }

  #join(group: Group): string {
    const operands = operandsOf(group).sort((a, b) => effortOf(b) - effortOf(a));
    if (operands.length === 0) return this.#join({ op: group.op === "and" ? "or" : "and", checks: EITHER_WAY });
    // DynamoDB refuses redundant parentheses, so only a group among several gets them.
    const grouped = (check: Check): boolean => operands.length > 1 && "checks" in check;
    const parts = operands.map((check) => (grouped(check) ? `(${this.condition(check)})` : this.condition(check)));
    return parts.join(group.op === "and" ? " AND " : " OR ");
  }

  #name(name: string): string {
    const known = this.#names.indexOf(name);
    return `#n${known >= 0 ? known : this.#names.push(name) - 1}`;
  }

  #value(value: Value): string {
    return `:v${this.#values.push(value) - 1}`;
  }
}
