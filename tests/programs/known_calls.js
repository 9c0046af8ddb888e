// Work whose stacks and shares are known. The arguments are a mode and its CPU time in ms.
// With a third, it does the work once for each line of its input.
"use strict";
const fs = require("fs"), vm = require("vm"), threads = require("worker_threads");

function stir(x) { return (Math.imul(x, 1103515245) + 12345) | 0; }

// A loop that takes about 10 µs, in whichever tier is the highest allowed.
const ROUNDS = process.execArgv.includes("--no-opt") ? 300 : 6000;
const LOOP = `for (let i = 0; i < ${ROUNDS}; i++) x = Math.imul(x, 40503) ^ i;`;

// Eight paths, in random order. All functions of one path end in the same digit.
function paths(source) {
  const outers = [0, 1, 2, 3, 4, 5, 6, 7].map(
    digit => vm.runInThisContext(source.replaceAll("#", digit), `/paths/${digit}.js`));
  let random = 1;
  return function choose() {
    for (let i = 0; i < 100; i++) outers[(random = stir(random)) >>> 29](i);
  };
}

function heavy(x) {
  for (let i = 0; i < 3000; i++) x = Math.imul(x, 40503) ^ i;
  return x;
}
function light(x) {
  for (let i = 0; i < 1000; i++) x = Math.imul(x, 40503) ^ i;
  return x;
}
function both(x) {
  x = heavy(x); // calls heavy
  return light(x); // calls light
}
function twoLines(x) {
  for (let i = 0; i < 30000; i++) x = Math.imul(x, 40503) ^ i; // three quarters
  for (let i = 0; i < 10000; i++) x = Math.imul(x, 40503) ^ i; // one quarter
  return x;
}

function descend(depth) { return depth ? descend(depth - 1) + 1 : twoLines(depth); }

class Shop { price(x) { return cart.total(x); } }
class Stall { price(x) { return twoLines(x); } }
function Cart() {}
Cart.prototype.total = function (x) { return [x].map(x => größe𠮷(x))[0]; };
function größe𠮷(x) { return new Stall().price(x); }
const cart = new Cart();

function calledBack() { return twoLines(1); }
function callsOut() { return JSON.stringify({ toJSON: calledBack }); }
function hashes() { return require("crypto").pbkdf2Sync("a", "b", 300, 32, "sha256"); }
function naps() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20); }

let sink = 0;
const kept = [];
const modes = {
  paths: () => paths(`function leaf#(x) { ${LOOP} return x; }
    function middle#(x) { return leaf#(x) + 1; }
    (function outer#(x) { return middle#(x) + 1; })`),
  closures: () => paths(`var kept = [];
    (function outer#(x) {
      const middle# = y => {
        const leaf# = x => { kept[x] = new Array(2000); ${LOOP} return x; };
        return [y].map(leaf#)[0] + x;
      };
      kept[100 + x] = middle#;
      return middle#(x) + 1;
    })`),
  // Each turn has code of its own, whose memory the next ones take over. It prints when it ends.
  churn: () => function churn() {
    const turn = new Function("x", `return function turn${sink++}(x) { ${LOOP} return x; }`)();
    for (let i = 0; i < 600; i++) turn(i);
    kept.push(process.hrtime.bigint());
    if (sink % 3 == 0) gc();
  },
  functions: () => function repeat() { for (let i = 0; i < 300; i++) sink = both(sink); },
  lines: () => function repeat() { for (let i = 0; i < 30; i++) sink = twoLines(sink); },
  deep: () => function repeat() { for (let i = 0; i < 30; i++) sink = descend(499); },
  names: () => function repeat() { for (let i = 0; i < 30; i++) sink = new Shop().price(sink); },
  native: () => function repeat() { for (let i = 0; i < 5; i++) callsOut(); hashes(); },
  naps: () => function repeat() { naps(); for (let i = 0; i < 200; i++) twoLines(i); },
};

function run(work, ms) {
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < 1000 * ms;) work();
}

const [mode, ms, waits] = process.argv.slice(2);
if (mode == "worker") {
  new threads.Worker(__filename, { argv: ["functions", ms] });
} else if (waits) {
  const work = modes[mode]();
  run(work, 150);
  for (fs.writeSync(1, "ready\n"); fs.readSync(0, Buffer.alloc(1)); fs.writeSync(1, "done\n"))
    run(work, ms);
} else {
  run(modes[mode](), ms);
  if (kept.length) console.log(kept.join("\n"));
}
