// The options and the config file of `ringside serve`.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Actor } from "../support/actor.js";
import { makeFolder, RINGSIDE, run, SOURCE, waitFor } from "../support/children.js";
import { Server } from "../support/server.js";
import { read } from "../support/service.js";
import { eventsOf } from "../support/stream.js";

const examples = [...readFileSync(join(SOURCE, "docs/config.md"), "utf8").matchAll(/```ini\n(.*?)```/gs)];
const EXAMPLE = examples.map((match) => match[1]).join("\n");

function writeConfig(t, text) {
  const path = join(makeFolder(t), "ringside.conf");
  writeFileSync(path, text);
  return path;
}

const check = (t, text, args = [], env = {}) =>
  run(t, RINGSIDE, ["serve", "--check", "--json", "--config", writeConfig(t, text), ...args], { env });

async function meaningOf(...args) {
  const { status, output, errors } = await check(...args);
  assert.deepEqual([status, errors], [0, ""]);
  return JSON.parse(output);
}

test("the manual's examples mean what they say", async (t) => {
  const { server, sessions, triggers } = await meaningOf(t, EXAMPLE);
  assert.deepEqual([server.listen, server.allow_host], ["127.0.0.1:7464", ["ringside.example.com"]]);
  assert.deepEqual([sessions[0].name, sessions[0].max_bytes], ["flight", 256 << 20]);
  assert.deepEqual(sessions[0].providers, [
    { name: "Acme-*", level: "info", keywords: "0x0", filter: 'event != "heartbeat"', rate_limit: 50000 },
    { name: "Ringside-Code", level: "verbose", keywords: "0x0" },
  ]);
  assert.deepEqual(
    triggers.map(({ when }) => when),
    [
      { process: "exit" },
      { event: { provider: "Acme-Shop", level: "verbose", keywords: "0x0", filter: "duration > 200ms" } },
      { rate: { provider: "*", level: "error", keywords: "0x0", above: 5, window: "30s" } },
      { counter: { provider: "*", name: "orders_open", above: 1000 } },
    ],
  );
  const [{ record }, { profile }] = triggers[2].then;
  assert.deepEqual([record.duration, record.store, record.providers[0].name], ["60s", "file", "Acme-Shop"]);
  assert.deepEqual(profile, { frequency: 499, mode: "cpu", duration: "10s" });
});

test("a file reads the same however it was typed or saved", async (t) => {
  const expected = await meaningOf(t, EXAMPLE);
  const shout = (text) => text.toUpperCase();
  for (const [how, text] of Object.entries({
    "a byte-order mark": `\ufeff${EXAMPLE}`,
    CRLF: EXAMPLE.replaceAll("\n", "\r\n"),
    CR: EXAMPLE.replaceAll("\n", "\r"),
    "no last line end": EXAMPLE.trimEnd(),
    "blank lines and comments": EXAMPLE.replaceAll("\n", " \t; it's a note\n\n \n# more = [notes]\n"),
    indentation: EXAMPLE.replaceAll("\n", "\n\t  ").replaceAll(" = ", "="),
    "no-break spaces": EXAMPLE.replaceAll(" = ", "\u00a0=\u00a0"),
    "upper-case keys": EXAMPLE.replace(/^[\w.-]+ =|^\[\w+/gm, shout),
    "upper-case values": EXAMPLE.replace(/(?<=(when|level|when_full|window|cooldown|record|profile) = )\w+/g, shout),
    "dashes for underscores": EXAMPLE.replace(/^\w+ =/gm, (key) => key.replace("_", "-")),
    quotes: EXAMPLE.replace(/ = ([^#\n]*[^#\s])/g, " = '$1'"),
  }))
    assert.deepEqual(await meaningOf(t, text), expected, how);
  const { sessions } = await meaningOf(t, '[session a]\nfilter = text == "a ; b # c" # why\n[session b]\nstacks = Yes');
  assert.deepEqual([sessions[0].providers[0].filter, sessions[1].stacks], ['text == "a ; b # c"', true]);
});

test("a flag wins over a variable, and that over the file", async (t) => {
  const text =
    "[server]\nlisten = 127.0.0.1:1\nsocket = /a\ndata_dir = /b\nallow-host = c\nallow_user = 1\nno-auth = on";
  const { server, sources } = await meaningOf(t, text, ["--listen", "127.0.0.1:2", "--allow-host", "d"], {
    RINGSIDE_LISTEN: "127.0.0.1:3",
    RINGSIDE_SOCKET: "/e",
    RINGSIDE_DATA_DIR: "",
    RINGSIDE_ALLOW_HOST: "f",
    RINGSIDE_ALLOW_USER: " 2, 3,",
    RINGSIDE_NO_AUTH: "0",
  });
  const expected = {
    listen: ["127.0.0.1:2", "flag"],
    socket: ["/e", "variable"],
    data_dir: ["/b", "file"],
    allow_host: [["d"], "flag"],
    allow_user: [["2", "3"], "variable"],
    no_auth: [false, "variable"],
    quota: [10 * 2 ** 30, "default"],
  };
  for (const [key, pair] of Object.entries(expected)) assert.deepEqual([server[key], sources[key]], pair, key);
});

test("an error names the flag or variable that gave the value, or the line that they overrule", async (t) => {
  for (const [text, args, env, cause] of [
    ["", ["--log-level", "loud"], {}, /: --log-level: "loud" is not a choice here; use critical, /],
    ["", ["--token", "secret"], {}, /: --token is not an option of serve\n/],
    ["", ["--tokens=secret"], {}, /: --tokens is not an option of serve\n/],
    ["", ["--no-auth=false"], {}, /: --no-auth takes no value\n/],
    ["", [], { RINGSIDE_QUOTA: "1,5G" }, /: RINGSIDE_QUOTA: "1,5G" is not a size/],
    ["", [], { RINGSIDE_SOCKET: "/".repeat(108) }, /: RINGSIDE_SOCKET: a socket's path has at most 107/],
    ["", [], { RINGSIDE_PYROSCOPE_LABEL: "bare" }, /: RINGSIDE_PYROSCOPE_LABEL: give each as NAME=VALUE/],
    ["[server]\nquota = lots", ["--quota", "1G"], {}, /line 2: quota: "lots"/],
  ]) {
    const { status, errors } = await check(t, text, args, env);
    assert.equal(status, 64);
    assert.match(errors, cause);
  }
});

test("a check prints each value with its source, and no secret", async (t) => {
  const text = "[server]\npyroscope = http://me:secret@127.0.0.1:1\npyroscope_header = A=secret\n[session flight]";
  const env = {
    RINGSIDE_CONFIG: writeConfig(t, text),
    RINGSIDE_TOKEN: "secret",
    RINGSIDE_ALLOW_HOST: "a,b",
    XDG_STATE_HOME: "/state",
  };
  const { output } = await run(t, RINGSIDE, ["serve", "--check", "--quota", "1G"], { env });
  const rows = output.split("\n").map((line) => line.split(/ {2,}/).join("|"));
  for (const row of [
    "quota|flag|1G",
    "data_dir|default|/state/ringside",
    "allow_host|variable|a, b",
    "pyroscope|line 2|(given)",
    "[session]|line 4|flight",
  ])
    assert.ok(rows.includes(row), output);
  const others = await Promise.all([text, "secret\n", "secret=\n", "[server]\ntoken=secret"].map((it) => check(t, it)));
  assert.doesNotMatch(JSON.stringify([output, others]), /secret/);
});

test("an error names its line", async (t) => {
  const trigger = "[trigger t]\nwhen = exit\n";
  for (const [text, line, cause] of [
    ["listen = a", 1, /expected \[server\]/],
    ["\ufeff\r\n\r\n[sesion a]", 3, /"sesion" is not a choice/],
    ["[session]", 1, /expected \[session NAME\]/],
    ["[session a", 1, /expected a "\]"/],
    ["[session a]\n[Session A]", 2, /on line 1 already/],
    ["[server]\nlisten: a", 2, /expected KEY = VALUE/],
    ["[server]\nlisten =", 2, /listen: give a value/],
    ["[server]\n\nlisten = nowhere", 3, /listen: "nowhere" is not HOST:PORT/],
    ["[server]\nlisten = 0.0.0.0:1\nno_auth = yes", 3, /no_auth is allowed only on loopback/],
    ["[server]\nquota = plenty", 2, /quota: "plenty" is not a size/],
    ["[server]\npyroscope = http://127.0.0.1:1\npyroscope-interval = 0", 3, /interval: "0" is not a duration/],
    ["[server]\nallow_host = a, b", 2, /allow_host: give one name at a time/],
    ["[server]\nrequest_timeout = 2h", 2, /request_timeout: "2h" is out of range; give at most 3600s/],
    ["[server]\nmax_sessions = 1,000", 2, /max_sessions: "1,000" is not a whole number from 1 to /],
    ["[server]\nno-auth = maybe", 2, /not true or false/],
    ["[server]\nsocket = a\nsocket = b", 3, /stands twice/],
    ["[server]\nconfig = other", 2, /config: unknown key; use listen, /],
    ["[session a]\nlevle = info", 2, /levle: unknown key; use provider, level, /],
    ["[session a]\nmax_bytes = lots\nwait = 0", 2, /max_bytes: "lots" is not a size/],
    ["[session a]\nprovider = A\nlevel = info\nprovider = B\nlevel = loud", 5, /level: "loud" is not a level/],
    ["[session a]\nlevel = info\nprovider = A\nprovider = B", 4, /below the provider/],
    ["[session a]\nprovider = A, B", 2, /a line of its own/],
    ["[session a]\nfilter = total >", 2, /filter: column 8: expected/],
    ["[session a]\nprofile.mode = idle", 2, /profile\.mode: "idle"/],
    [Buffer.from("[session a]\nprocess = caf\xe9", "latin1"), 2, /not valid UTF-8/],
    [Buffer.from("\ufeff[server]", "utf16le"), 1, /UTF-16/],
    ["\n[trigger t]\nrecord = 1s", 2, /needs `when/],
    [trigger, 1, /needs a snapshot/],
    [`${trigger}filter = a`, 3, /no such detail/],
    [`${trigger}snapshot = flihgt\n[session flight]`, 3, /the nearest is flight/],
    [`${trigger}record = 1s\nrecord = long`, 4, /record: "long" is not a duration/],
    [`${trigger}record = 1s\nrecord.level = loud`, 4, /record\.level: "loud"/],
    [`${trigger}record.level = info`, 3, /must follow/],
    [`${trigger}webhook = nowhere`, 3, /webhook: /],
    ["[trigger t]\nrecord = 1s\nwhen = rate", 3, /when: give exactly one of above and below/],
    ["[trigger t]\nrecord = 1s\nwhen = rate\nabove = many", 4, /above: "many" is not a number/],
  ]) {
    const { status, output, errors } = await check(t, text);
    assert.deepEqual([status, output], [64, ""], String(text));
    assert.match(errors, new RegExp(`ringside\\.conf: line ${line}: `));
    assert.match(errors, cause);
  }
  const missing = await run(t, RINGSIDE, ["serve", "--config", join(makeFolder(t), "absent")]);
  assert.match(missing.errors, /cannot read .*absent: No such file/);
  assert.equal(missing.status, 1);
});

test("the file's sessions and triggers are in force for the first process", async (t) => {
  const config = `
    [trigger death]
    when = exit
    snapshot = Flight

    [session flight]
    process = actor
    filter = number & 1`;
  const server = await Server.start(t, { args: ["--config", writeConfig(t, config)] });
  Actor.launch(server, { first: ["start", "emit 0 6", "exit"] });
  await waitFor("the snapshot", async () => (await server.get("/v1/triggers/death")).firings[0]?.finished);
  assert.deepEqual(
    eventsOf(await read(server, "/v1/sessions/death-1")).map((event) => event.fields.number),
    [1, 3, 5],
  );
});
