// Writes a random program twice, in Spar and in JavaScript. The second, run here on BigInt, says what the example JIT
// must print for the first, and shares no code with it.

/** @returns {{source: string, output: string, error: string | null}} `error` is the message that ends the program. */
export function randomProgram(seed) {
  const { spar, js } = new Writer(seed).program();
  const lines = [];
  let error = null;
  try {
    new Function("$", js)({ ...semantics, print: (value) => lines.push(`${semantics.show(value)}\n`) });
  } catch (thrown) {
    if (!(thrown instanceof SparError)) throw thrown;
    error = thrown.message;
  }
  return { source: spar, output: lines.join(""), error };
}

/** The same program, and quicker, since it is not run. */
export const randomSource = (seed) => new Writer(seed).program().spar;

class SparError extends Error {}

function nonZero(divisor) {
  if (divisor === 0n) throw new SparError("division by zero");
  return divisor;
}

const OPERATORS = {
  "*": [5, (a, b) => a * b],
  "/": [5, (a, b) => a / nonZero(b)],
  "%": [5, (a, b) => a % nonZero(b)],
  "&": [5, (a, b) => a & b],
  "<<": [5, (a, b) => a << (b & 63n)],
  ">>": [5, (a, b) => a >> (b & 63n)],
  "+": [4, (a, b) => a + b],
  "-": [4, (a, b) => a - b],
  "|": [4, (a, b) => a | b],
  "^": [4, (a, b) => a ^ b],
  "<": [3, (a, b) => a < b],
  "<=": [3, (a, b) => a <= b],
  ">": [3, (a, b) => a > b],
  ">=": [3, (a, b) => a >= b],
  "==": [3, (a, b) => a === b],
  "!=": [3, (a, b) => a !== b],
};
const UNARY = 6;
const ATOM = 7;

// Nil is null, so JavaScript's own truth is Spar's.
const semantics = {
  operate(symbol, left, right) {
    if (symbol !== "==" && symbol !== "!=" && (typeof left !== "bigint" || typeof right !== "bigint"))
      throw new SparError(`\`${symbol}\` needs integers, not nil or an object`);
    return BigInt.asIntN(63, BigInt(OPERATORS[symbol][1](left, right)));
  },
  send(name, receiver, ...values) {
    if (receiver === null || typeof receiver === "bigint")
      throw new SparError(`the method \`${name}\` needs an object, not nil or an integer`);
    return receiver[name](...values);
  },
  show: (value) => (value === null ? "nil" : typeof value === "bigint" ? value : `<${value.constructor.name}>`),
};

const CLASSES = [
  { name: "A", base: null },
  { name: "B", base: "A" },
  { name: "C", base: "B" },
  { name: "D", base: "A" },
];
// Around the edges of one-byte and four-byte immediates, of shifts, and of the integers themselves.
const EDGES = [63n, 64n, 127n, 128n, 2n ** 30n - 1n, 2n ** 30n, 2n ** 31n, 2n ** 32n + 1n, 2n ** 61n, 2n ** 62n - 1n];
const MAX_CALLS = 600; // that one call site may lead to

const code = (spar, js, precedence = ATOM) => ({ spar, js, precedence });
const tight = (part, precedence) => (part.precedence >= precedence ? part.spar : `(${part.spar})`);
const joined = (parts, glue) =>
  code(parts.map((part) => part.spar).join(glue), parts.map((part) => part.js).join(glue));

function binary(symbol, left, right) {
  const [precedence] = OPERATORS[symbol];
  const spar = `${tight(left, precedence)} ${symbol} ${tight(right, precedence + 1)}`;
  return code(spar, `$.operate("${symbol}", ${left.js}, ${right.js})`, precedence);
}

function logical(symbol, left, right) {
  const precedence = symbol === "||" ? 1 : 2;
  const spar = `${tight(left, precedence)} ${symbol} ${tight(right, precedence + 1)}`;
  return code(spar, `(${left.js} ${symbol} ${right.js})`, precedence);
}

// A scope has `variables`, `hasSelf`, `inLoop`, how many `turns` its loops multiply to, and its function's `cost`.
// Code calls only what was written before it, so every program ends.
class Writer {
  names = 0;
  callees = [];

  constructor(seed) {
    this.state = seed;
    this.faultRate = seed % 4 === 0 ? 0.01 : 0;
  }

  random() {
    this.state = (this.state + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }

  below(limit) {
    return Math.floor(this.random() * limit);
  }

  pick(list) {
    return list[this.below(list.length)];
  }

  // A choice that does not fit here returns nothing, and another is tried.
  choose(choices) {
    for (;;) {
      const chosen = this.pick(choices)();
      if (chosen) return chosen;
    }
  }

  fresh(type) {
    return { name: `v${this.names++}`, type };
  }

  variable(scope, type) {
    const found = this.pick(scope.variables.filter((variable) => variable.type === type));
    return found && code(found.name, found.name);
  }

  literal() {
    const number = this.below(4) ? BigInt(this.below(9)) : this.pick(EDGES);
    return code(`${number}`, `${number}n`);
  }

  affords(scope, calls) {
    if (scope.turns * calls > MAX_CALLS) return false;
    scope.cost.calls += scope.turns * calls;
    return true;
  }

  call(scope, depth) {
    const callee = this.pick(this.callees);
    if (!callee || !this.affords(scope, callee.calls)) return null;
    const receiver = callee.isMethod && this.expression(scope, "object", depth);
    const values = joined(
      callee.types.map((type) => this.expression(scope, type, depth)),
      ", ",
    );
    if (!receiver) return code(`${callee.name}(${values.spar})`, `${callee.name}(${values.js})`);
    const spar = `${tight(receiver, ATOM)}.${callee.name}(${values.spar})`;
    return code(spar, `$.send("${callee.name}", ${receiver.js}, ${values.js})`);
  }

  callDynamic(scope, depth) {
    const callee = this.pick(scope.variables.filter((variable) => variable.type === "function"));
    if (!callee || !this.affords(scope, callee.calls)) return null;
    const value = this.expression(scope, "integer", depth);
    return code(`${callee.name}(${value.spar})`, `${callee.name}(${value.js})`);
  }

  integer(scope, depth) {
    const inner = (type = "integer") => this.expression(scope, type, depth - 1);
    const anything = () => inner(this.pick(["integer", "object", "link"]));
    const leaves = [
      () => this.literal(),
      () => this.variable(scope, "integer"),
      () => this.variable(scope, "integer"),
      () => scope.hasSelf && code("self.number", "self.number"),
    ];
    const arithmetic = () => {
      const symbol = this.pick(Object.keys(OPERATORS));
      const guarded = "/%".includes(symbol) && this.random() >= 10 * this.faultRate;
      return binary(symbol, inner(), guarded ? logical("||", inner(), code("3", "3n")) : inner());
    };
    const of = (part, make) => make(part);
    const branches = [
      arithmetic,
      arithmetic,
      arithmetic,
      arithmetic,
      () => binary(this.pick(["+", "^", "-"]), inner(), inner()),
      () => this.pick(leaves)(),
      () => logical(this.pick(["&&", "||"]), inner(), inner()),
      () => binary(this.pick(["==", "!="]), anything(), anything()),
      () => of(inner(), (x) => code(`-${tight(x, UNARY)}`, `$.operate("-", 0n, ${x.js})`, UNARY)),
      () => of(anything(), (x) => code(`!${tight(x, UNARY)}`, `BigInt(!${x.js})`, UNARY)),
      () => {
        const [x, { name }] = [anything(), this.pick(CLASSES)];
        return code(`${tight(x, 3)} is ${name}`, `BigInt(${x.js} instanceof ${name})`, 3);
      },
      () => this.call(scope, depth - 1),
      () => this.callDynamic(scope, depth - 1),
    ];
    return this.choose(depth > 0 ? branches : leaves);
  }

  object(scope, depth) {
    const create = () => {
      const link = depth > 0 ? this.expression(scope, "link", depth - 1) : code("nil", "null");
      const [fields, { name }] = [joined([this.integer(scope, depth - 1), link], ", "), this.pick(CLASSES)];
      return code(`new ${name}(${fields.spar})`, `new ${name}(${fields.js})`);
    };
    return this.choose([
      create,
      () => this.variable(scope, "object"),
      () => this.variable(scope, "object"),
      () => scope.hasSelf && code("self", "self"),
      () => depth > 0 && logical("||", this.link(scope, depth - 1), this.object(scope, depth - 1)),
    ]);
  }

  // An object or nil.
  link(scope, depth) {
    return this.choose([
      () => code("nil", "null"),
      () => this.object(scope, depth),
      () => scope.hasSelf && code("self.link", "self.link"),
      () => {
        const owner = this.variable(scope, "object");
        return owner && code(`${owner.spar}.next()`, `$.send("next", ${owner.js})`);
      },
    ]);
  }

  expression(scope, type, depth) {
    const mistaken = this.random() < this.faultRate;
    return this[mistaken ? this.pick(["integer", "link"]) : type](scope, depth);
  }

  declaration(scope, type) {
    const value = this.expression(scope, type, 3);
    const variable = this.fresh(type);
    scope.variables.push(variable);
    return code(`var ${variable.name} = ${value.spar};`, `let ${variable.name} = ${value.js};`);
  }

  dynamicFunction(scope, depth) {
    const captured = scope.variables.filter(() => this.below(2)).slice(-6);
    const readOnly = captured.map((variable) => ({ ...variable, isFixed: true }));
    const { parameters, body, calls } = this.routine(["integer"], { variables: readOnly }, depth);
    const variable = { ...this.fresh("function"), isFixed: true, calls };
    scope.variables.push(variable);
    const names = captured.map(({ name }) => name).join(", ");
    return code(
      `var ${variable.name} = fn (${parameters}) ${body.spar};`,
      `let ${variable.name} = ((${names}) => (${parameters}) => ${body.js})(${names});`,
    );
  }

  assignment(scope) {
    const fields = [
      { name: "self.number", type: "integer" },
      { name: "self.link", type: "link" },
    ];
    const variables = scope.variables.filter((variable) => !variable.isFixed);
    const target = this.pick(scope.hasSelf && this.below(2) ? fields : variables);
    const value = target && this.expression(scope, target.type, 3);
    return target && code(`${target.name} = ${value.spar};`, `${target.name} = ${value.js};`);
  }

  conditional(scope, depth) {
    const condition = this.expression(scope, this.below(5) ? "integer" : "link", 2);
    const exits = [
      () => code("", ""),
      () => code("", ""),
      () => scope.inLoop && this.pick([code("break;", "break;"), code("continue;", "continue;")]),
      () => !scope.isMain && this.returning(scope),
    ];
    const then = this.block(scope, depth, () => this.choose(exits));
    const first = code(`if ${condition.spar} ${then.spar}`, `if (${condition.js}) ${then.js}`);
    if (this.below(2)) return first;
    return joined([first, this.below(3) ? this.block(scope, depth) : this.conditional(scope, depth)], " else ");
  }

  loop(scope, depth, turns) {
    const { name } = this.fresh("integer");
    const variables = [...scope.variables, { name, type: "integer", isFixed: true }];
    const body = this.block({ ...scope, variables, inLoop: true, turns: scope.turns * turns }, depth);
    return code(
      `var ${name} = 0;\nwhile ${name} < ${turns} {\n${name} = ${name} + 1;${body.spar.slice(1)}`,
      `for (let ${name} = 1n; ${name} <= ${turns}n; ${name}++) ${body.js}`,
    );
  }

  returning(scope) {
    const value = this.expression(scope, "integer", 3);
    return code(`return ${value.spar};`, `return ${value.js};`);
  }

  printing(value) {
    return code(`print(${value.spar});`, `$.print(${value.js});`);
  }

  statement(scope, depth) {
    return this.choose([
      () => this.declaration(scope, "integer"),
      () => this.declaration(scope, this.pick(["integer", "object"])),
      () => this.assignment(scope),
      () => this.assignment(scope),
      () => this.printing(this.expression(scope, this.below(5) ? "integer" : "link", 3)),
      () => depth > 0 && this.conditional(scope, depth - 1),
      () => depth > 0 && this.loop(scope, depth - 1, 1 + this.below(4)),
      () => depth > 0 && this.dynamicFunction(scope, depth - 1),
    ]);
  }

  block(outer, depth, ending = () => code("", "")) {
    const scope = { ...outer, variables: [...outer.variables] };
    const statements = Array.from({ length: 1 + this.below(3 + 2 * depth) }, () => this.statement(scope, depth));
    const inside = joined([...statements, ending(scope)], "\n");
    return code(`{\n${inside.spar}\n}`, `{\n${inside.js}\n}`);
  }

  // Its result depends on every integer variable, so that a wrong one shows.
  routine(types, { variables = [], hasSelf = false }, depth = 2) {
    const parameters = types.map((type) => this.fresh(type));
    const scope = { variables: [...variables, ...parameters], hasSelf, turns: 1, cost: { calls: 1 } };
    const body = this.block(scope, depth, (last) => {
      const integers = last.variables.filter(({ type }) => type === "integer").map(({ name }) => code(name, name));
      const sum = integers.reduce((left, right) => binary("+", left, right), this.expression(last, "integer", 2));
      return code(`return ${sum.spar};`, `return ${sum.js};`);
    });
    return { parameters: parameters.map(({ name }) => name).join(", "), body, calls: scope.cost.calls };
  }

  program() {
    const methods = new Map(CLASSES.map(({ name }) => [name, []]));
    const functions = [];
    for (let level = 0; level < 6; level++) {
      const types = Array.from({ length: this.below(6) }, () => (this.below(4) ? "integer" : "object"));
      const callee = { name: `f${level}`, isMethod: level % 2 === 0, types, calls: 0 };
      for (const owner of callee.isMethod ? CLASSES.filter(({ base }) => !base || this.below(2)) : [null]) {
        const { parameters, body, calls } = this.routine(types, { hasSelf: callee.isMethod });
        const head = `${callee.name}(${parameters})`;
        const js = owner ? `${head} { const self = this; ${body.js} }` : `function ${head} ${body.js}`;
        (owner ? methods.get(owner.name) : functions).push(code(`fn ${head} ${body.spar}`, js));
        callee.calls = Math.max(callee.calls, calls);
      }
      this.callees.push(callee);
    }

    methods
      .get("A")
      .unshift(
        code("var number, link;", "constructor(number, link) { this.number = number; this.link = link; }"),
        code("fn next() { return self.link; }", "next() { return this.link; }"),
      );
    const classes = CLASSES.map(({ name, base }) => {
      const inside = joined(methods.get(name), "\n");
      return code(
        `class ${name} ${base ? `: ${base} ` : ""}{\n${inside.spar}\n}`,
        `class ${name} ${base ? `extends ${base} ` : ""}{\n${inside.js}\n}`,
      );
    });
    return joined([...classes, ...functions, this.main()], "\n");
  }

  // Its objects live through many collections, while the methods that it calls store younger ones in them.
  main() {
    const scope = { variables: [], isMain: true, turns: 1, cost: { calls: 0 } };
    const setUp = ["integer", "object", "object", "object"].map((type) => this.declaration(scope, type));
    const calls = Array.from({ length: 24 }, () => this.call(scope, 1)).filter(Boolean);
    const round = joined([...calls.map((call) => this.printing(call)), this.loop(scope, 2, 1)], "\n");
    const start = joined(setUp, "\n");
    return code(
      `fn main() {\n${start.spar}\nvar round = 0;\nwhile round < 3 {\n${round.spar}\nround = round + 1;\n}\n}\n`,
      `${start.js}\nfor (let round = 0; round < 3; round++) {\n${round.js}\n}`,
    );
  }
}
