// Random filters, each with what docs/filters.md says that it means. Numbers are compared as exact fractions.

const TYPES = {
  edges: { tiny: "int", wide: "int", text: "str", whole: "int", single: "f32", real: "f64", flag: "int", level: "int" },
  fixed: { whole: "int", wide: "int", real: "f64", text: "int" },
};
const FIELDS = ["tiny", "wide", "text", "whole", "single", "real", "flag", "fields.level", "`whole`", "absent"];
const BASES = [0n, 128n, -128n, 2n ** 24n, 2n ** 53n, -(2n ** 53n), 2n ** 63n, -(2n ** 63n), 2n ** 64n];
const REALS = ["0.1", "1.5", "-0.0", "1e30", "-1e30", "1.28e2", "0.5e-400", "9007199254740992.5", "1e999"];
const TEXTS = ["", "a", "ab", "aab", "a*", "b?", "é", '"\\\n', "128"];
const PATTERNS = ["*", "", "?", "a*", "*b", "a?b", "*a*b", "??", "a\\*", "b\\?", "*é*", "**a"];
const MASKS = [1n, 6n, 128n, 2n ** 53n + 1n, 2n ** 63n, 2n ** 64n - 1n];
const HOLDS = { "==": [0], "!=": [-1, 1, NaN], "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1] };
const MIRRORED = { "<": ">", ">": "<", "<=": ">=", ">=": "<=" };

function fractionOf(real) {
  if (Number.isNaN(real)) return null;
  if (!Number.isFinite(real)) return [real > 0 ? 1n : -1n, 0n];
  let denominator = 1n;
  for (; !Number.isInteger(real); real *= 2) denominator *= 2n;
  return [BigInt(real), denominator];
}

function fractionOfDecimal(text) {
  const [, whole, part = "", exponent = "0"] = text.match(/^(-?\d+)(?:\.(\d+))?(?:e(-?\d+))?$/);
  const power = BigInt(exponent) - BigInt(part.length);
  return power >= 0n ? [BigInt(whole + part) * 10n ** power, 1n] : [BigInt(whole + part), 10n ** -power];
}

function compareFractions(a, b) {
  if (!a || !b) return NaN;
  const difference = a[1] === 0n && b[1] === 0n ? a[0] - b[0] : a[0] * b[1] - b[0] * a[1];
  return Number(difference > 0n) - Number(difference < 0n);
}

function compareTexts(a, b) {
  if (a === null || b === null) return a === b ? 0 : NaN;
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/** Undefined if the event has no such value. */
function fieldOf(event, name, mask) {
  const key = name.replace(/fields\.|`/g, "");
  const [type, raw] = [TYPES[event.event][key], event.fields[key]];
  if (type === "int") return { type, fraction: [mask === undefined ? BigInt(raw) : BigInt(raw) & mask, 1n] };
  if (!type || mask !== undefined) return undefined;
  if (type === "str") return { type, text: raw };
  return { type, fraction: fractionOf(type === "f32" ? Math.fround(Number(raw)) : Number(raw)) };
}

function orderWithNumber(value, text) {
  const exact = fractionOfDecimal(text);
  const isInteger = /^-?\d+$/.test(text) && exact[0] > -(2n ** 64n) && exact[0] < 2n ** 64n;
  const rounded = value.type === "f32" ? Math.fround(Number(text)) : Number(text);
  return compareFractions(value.fraction, value.type === "int" || isInteger ? exact : fractionOf(rounded));
}

export class FilterMaker {
  constructor(seed) {
    this.seed = seed;
  }

  below(limit) {
    this.seed = (Math.imul(this.seed, 1103515245) + 12345) >>> 0;
    return (this.seed >>> 8) % limit;
  }

  pick = (choices) => choices[this.below(choices.length)];

  #name() {
    const [name, mask] = [this.pick(FIELDS), this.below(6) === 0 ? this.pick(MASKS) : undefined];
    const masked = `${name} & 0x${mask?.toString(16)}`;
    const text = mask === undefined ? name : this.pick([masked, `(${masked})`]);
    return { text, of: (event) => fieldOf(event, name, mask) };
  }

  #withLiteral(name, operator, literal, order) {
    const mirrored = this.below(5) === 0 && !name.text.startsWith("(");
    return {
      text: mirrored
        ? `${literal} ${MIRRORED[operator] ?? operator} ${name.text}`
        : `${name.text}${operator}${literal}`,
      passes: (event) => name.of(event) !== undefined && HOLDS[operator].includes(order(name.of(event))),
    };
  }

  #withNumber(name, operator) {
    const integer = String(this.pick(BASES) + BigInt(this.below(4) - 1));
    const number = this.pick([integer, integer, `${integer}.0`, `${integer}.25`, this.pick(REALS)]);
    return this.#withLiteral(name, operator, number, (value) =>
      value.type === "str" ? undefined : orderWithNumber(value, number),
    );
  }

  #withText(name, operator) {
    const text = this.pick(TEXTS);
    return this.#withLiteral(name, operator, JSON.stringify(text), (value) => {
      if (value.type === "str") return compareTexts(value.text, text);
      return /^\d+$/.test(text) ? orderWithNumber(value, text) : undefined;
    });
  }

  #withName(name, operator) {
    const other = this.#name();
    const passes = (event) => {
      const [a, b] = [name.of(event), other.of(event)];
      if (!a || !b || (a.type === "str") !== (b.type === "str")) return false;
      const order = a.type === "str" ? compareTexts(a.text, b.text) : compareFractions(a.fraction, b.fraction);
      return HOLDS[operator].includes(order);
    };
    return { text: `${name.text} ${operator} ${other.text}`, passes };
  }

  #withPattern() {
    const [pattern, operator] = [this.pick(PATTERNS), this.pick(["~", "!~"])];
    const source = pattern.replace(/\\.|[*?]/g, (part) => ({ "*": ".*", "?": "." })[part] ?? part);
    const matches = (text) => text !== null && new RegExp(`^${source}$`, "su").test(text);
    return {
      text: `text ${operator} '${pattern}'`,
      passes: (event) => event.event === "edges" && matches(event.fields.text) === (operator === "~"),
    };
  }

  #test() {
    const [name, operator, kind] = [this.#name(), this.pick(Object.keys(HOLDS)), this.below(12)];
    const isNull = (event) => name.of(event) === undefined || name.of(event).text === null;
    const isTrue = (value) => (value?.type === "str" ? Boolean(value.text) : Boolean(value?.fraction?.[0]));
    if (kind < 5) return this.#withNumber(name, operator);
    if (kind < 7) return this.#withName(name, operator);
    if (kind < 8)
      return this.#withText(this.below(2) ? name : { text: "text", of: (e) => fieldOf(e, "text") }, operator);
    if (kind < 9) return this.#withPattern();
    return this.pick([
      { text: name.text, passes: (event) => isTrue(name.of(event)) },
      { text: name.text, passes: (event) => isTrue(name.of(event)) },
      { text: `${name.text} == null`, passes: isNull },
      { text: `${name.text} != null`, passes: (event) => !isNull(event) },
      { text: 'event == "fixed"', passes: (event) => event.event === "fixed" },
      { text: 'event ~ "e*" && provider != "Other"', passes: (event) => event.event === "edges", binds: 2 },
      { text: "level <= warning", passes: (event) => event.level === "warning" },
      { text: "tid == pid", passes: (event) => event.tid === event.pid },
      { text: 'process != "service"', passes: () => false },
    ]);
  }

  /** Returns {text, passes(event)}. It has only the parentheses that precedence calls for. */
  make(depth = 3) {
    const kind = depth === 0 ? 0 : this.below(5);
    if (kind < 2) return this.#test();
    const part = (binds) => {
      const inner = this.make(depth - 1);
      return (inner.binds ?? 3) < binds ? { ...inner, text: `(${inner.text})` } : inner;
    };
    if (kind === 2) {
      const inner = part(3);
      return { text: `!${inner.text}`, passes: (event) => !inner.passes(event) };
    }
    const binds = kind - 2;
    const [left, right] = [part(binds), part(binds)];
    return binds === 1
      ? { text: `${left.text} || ${right.text}`, passes: (event) => left.passes(event) || right.passes(event), binds }
      : { text: `${left.text}&&${right.text}`, passes: (event) => left.passes(event) && right.passes(event), binds };
  }
}
