// Runs the model that `backplane compile --target wasm` wrote beside this file, in Node or a browser.
//
//     const model = await load();
//     const { y } = model.run({ x: { data: new Float32Array(6), shape: [2, 3] } });
//
// The module has a plan in JSON: its tensors, and the steps to call once and in each run. A size there is a
// number, the name of a dimension, or [operator, ...operands].

const arrays = {
  bool: Uint8Array, i8: Int8Array, i16: Int16Array, i32: Int32Array, i64: BigInt64Array,
  u8: Uint8Array, u16: Uint16Array, u32: Uint32Array, u64: BigUint64Array,
  f16: Uint16Array, bf16: Uint16Array, f32: Float32Array, f64: Float64Array,
};
const operators = {
  "+": (x, y) => x + y, "*": (x, y) => x * y, "/": (x, y) => (y === 0 ? 0 : Math.floor(x / y)),
  min: (x, y) => Math.min(x, y), max: (x, y) => Math.max(x, y),
};

function evaluate(size, sizes) {
  if (typeof size === "string") return sizes.get(size);
  return Array.isArray(size) ? size.slice(1).map((part) => evaluate(part, sizes)).reduce(operators[size[0]]) : size;
}

/** Gives the first gap that is large enough. */
class Heap {
  constructor(memory, start, blocks = []) { Object.assign(this, { memory, start, blocks }); }

  copy() { return new Heap(this.memory, this.start, [...this.blocks]); }

  allocate(bytes) {
    const length = Math.max(Math.ceil(bytes / 64), 1) * 64;
    let [start, index] = [this.start, 0];
    while (index < this.blocks.length && start + length > this.blocks[index].start) start = this.blocks[index++].end;
    if (start + length > 2 ** 32) throw new RangeError("the model needs more than WebAssembly's 4 GiB of memory");
    const missing = start + length - this.memory.buffer.byteLength;
    if (missing > 0) this.memory.grow(Math.ceil(missing / 2 ** 16));
    this.blocks.splice(index, 0, { start, end: start + length });
    return start;
  }

  free(start) { this.blocks.splice(this.blocks.findIndex((block) => block.start === start), 1); }
  view(Type, start, count) { return new Type(this.memory.buffer, start, count); }
}

const tensorsOf = (steps) => steps.flatMap((step) => step.operands.flatMap((operand) => operand.tensor ?? []));

/** The tensors of one run, or of the setup. */
class Frame {
  constructor(plan, heap, addresses, sizes, weights) { Object.assign(this, { plan, heap, addresses, sizes, weights }); }

  addressOf(tensor) {
    if (!this.addresses.has(tensor)) {
      const { bytes, offset } = this.plan.tensors[tensor];
      const start = this.heap.allocate(evaluate(bytes, this.sizes));
      if (offset !== undefined) this.heap.view(Uint8Array, start, bytes).set(new Uint8Array(this.weights, offset, bytes));
      this.addresses.set(tensor, start);
    }
    return this.addresses.get(tensor);
  }

  call(code, step) {
    const { heap, sizes } = this;
    const buffers = step.operands.map(({ tensor, local }) =>
      tensor === undefined ? heap.allocate(evaluate(local, sizes)) : this.addressOf(tensor));
    const scalars = step.scalars.map((size) => BigInt(evaluate(size, sizes)));
    const tables = [heap.allocate(4 * buffers.length), heap.allocate(8 * scalars.length)];
    heap.view(Uint32Array, tables[0], buffers.length).set(buffers);
    heap.view(BigInt64Array, tables[1], scalars.length).set(scalars);
    const faultAt = buffers.find((_, index) => step.operands[index].fault);
    const fault = faultAt === undefined ? [0n] : heap.view(BigInt64Array, faultAt, 3).fill(0n);
    if (scalars[1] > 0n) code[step.name](...tables);
    const [check, index, extent] = fault;
    if (check !== 0n) {
      throw new RangeError(`${step.checks[Number(check) - 1]}index ${index} is out of range for an axis of size ${extent}`);
    }
    for (const start of [...tables, ...buffers.filter((_, at) => step.operands[at].tensor === undefined)]) heap.free(start);
  }

  /** Frees each tensor but the `kept` after its last use. */
  follow(code, steps, kept) {
    const lastUse = new Map(steps.flatMap((step) => tensorsOf([step]).map((tensor) => [tensor, step])));
    for (const step of steps) {
      this.call(code, step);
      for (const tensor of new Set(tensorsOf([step]))) {
        if (lastUse.get(tensor) !== step || kept.has(tensor)) continue;
        this.heap.free(this.addresses.get(tensor));
        this.addresses.delete(tensor);
      }
    }
  }
}

/** Checks one input, notes its sizes, and gives its elements. */
function accept({ name, type, shape: wanted }, given, sizes) {
  const refuse = (Kind, problem) => { throw new Kind(`input '${name}' ${problem}`); };
  if (given === undefined || given === null) refuse(TypeError, "is missing");
  const { data, shape = wanted } = ArrayBuffer.isView(given) ? { data: given } : given;
  if (!(data instanceof arrays[type])) refuse(TypeError, `needs its data as a ${arrays[type].name}`);
  const isShape = Array.isArray(shape) && shape.every((size) => Number.isSafeInteger(size) && size >= 0);
  if (!isShape || shape.length !== wanted.length) refuse(TypeError, `needs a shape like [${wanted}]`);
  wanted.forEach((size, axis) => {
    if (typeof size === "string" && !sizes.has(size)) sizes.set(size, shape[axis]);
    const expected = evaluate(size, sizes);
    if (shape[axis] !== expected) refuse(RangeError, `has shape [${shape}], but its axis ${axis} must be ${expected}`);
  });
  const count = shape.reduce(operators["*"], 1);
  if (data.length !== count) refuse(RangeError, `has ${data.length} elements, but its shape has ${count}`);
  return data;
}

async function bytesAt(url) {
  if (url.protocol === "file:" && globalThis.process?.versions?.node) return (await import("node:fs/promises")).readFile(url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot fetch ${url}: ${response.status}`);
  return response.arrayBuffer();
}

/** `source` is the module's bytes, or its URL relative to this file. By default it has this file's name. */
export async function load(source = import.meta.url.replace(/\.m?js([?#].*)?$/, ".wasm")) {
  const isPlace = typeof source === "string" || source instanceof URL;
  const module = await WebAssembly.compile(isPlace ? await bytesAt(new URL(source, import.meta.url)) : source);
  const [text] = WebAssembly.Module.customSections(module, "backplane.plan");
  if (text === undefined) throw new TypeError("the module is not one that Backplane has exported");
  const plan = JSON.parse(new TextDecoder().decode(text));
  const code = (await WebAssembly.instantiate(module)).exports;
  const heap = new Heap(code.memory ?? new WebAssembly.Memory({ initial: 0 }), plan.heap);
  const setup = new Frame(plan, heap, new Map(), new Map(), ...WebAssembly.Module.customSections(module, "backplane.weights"));
  const needed = new Set(tensorsOf(plan.run));
  setup.follow(code, plan.setup, needed);
  for (const tensor of needed) if (plan.tensors[tensor].offset !== undefined) setup.addressOf(tensor);
  setup.weights = undefined;
  const kept = new Set([...setup.addresses.keys(), ...plan.outputs.map((output) => output.tensor)]);

  /** Takes { name: { data, shape } } and gives the same. Where the shape is fixed, the data alone will do. */
  function run(inputs) {
    const sizes = new Map();
    const given = new Map(Object.entries(inputs ?? {}));
    for (const name of given.keys()) {
      if (!plan.inputs.some((input) => input.name === name)) throw new TypeError(`the model has no input '${name}'`);
    }
    const elements = plan.inputs.map((input) => accept(input, given.get(input.name), sizes));
    if (plan.requirements.some((requirement) => evaluate(requirement, sizes) < 0)) {
      const told = [...sizes].map(([name, size]) => `--dim ${name}=${size}`).join(" ");
      throw new RangeError(`the module does not take these sizes. If the model does, compile it with ${told}`);
    }
    const frame = new Frame(plan, heap.copy(), new Map(setup.addresses), sizes);
    plan.inputs.forEach(({ type, tensor }, index) =>
      heap.view(arrays[type], frame.addressOf(tensor), elements[index].length).set(elements[index]));
    frame.follow(code, plan.run, kept);
    return Object.fromEntries(plan.outputs.map(({ name, type, shape: formulas, tensor }) => {
      const shape = formulas.map((size) => evaluate(size, sizes));
      return [name, { data: heap.view(arrays[type], frame.addressOf(tensor), shape.reduce(operators["*"], 1)).slice(), shape }];
    }));
  }

  const describe = ({ name, type, shape }) => ({ name, type, shape: shape.map((size) => (Array.isArray(size) ? null : size)) });
  return { inputs: plan.inputs.map(describe), outputs: plan.outputs.map(describe), run };
}
