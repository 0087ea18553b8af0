// Numbers and times as people read them.

export const UNKNOWN = "–";

export function count(value) {
  return value.toLocaleString("en-US");
}

export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function score(value, digits = 7) {
  if (value === null || value === undefined) return UNKNOWN;
  const size = Math.abs(value);
  // The difference of two scores can overflow.
  if (size === Infinity) return value.toLocaleString("en-US");
  if (size && (size < 1e-4 || size >= 1e12)) return Number(value.toPrecision(digits)).toExponential();
  const whole = Math.ceil(Math.log10(size + 1));
  return (value || 0).toLocaleString("en-US", { maximumSignificantDigits: Math.max(digits, whole) });
}

// A format that gives all of `values` as many decimals as any needs, so that they line up.
export function alike(values, digits) {
  const texts = values.map((value) => score(value, digits));
  if (texts.some((text) => text.includes("e"))) return (value) => score(value, digits);
  const decimals = Math.max(0, ...texts.map((text) => text.split(".")[1]?.length ?? 0));
  const options = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return (value) => (value || 0).toLocaleString("en-US", options);
}

export function signed(value, digits = 4) {
  return value === null
    ? UNKNOWN
    : `${value > 0 ? "+" : value < 0 ? "−" : ""}${score(Math.abs(value), digits)}`;
}

export function withError(value, error) {
  return error ? `${score(value)} ± ${score(error, 2)}` : score(value);
}

export function range(interval, format = (value) => score(value, 5)) {
  return interval ? `${format(interval[0])} to ${format(interval[1])}` : UNKNOWN;
}

export function bytes(size) {
  return size < 1000
    ? plural(size, "byte")
    : size < 1e6
      ? `${score(size / 1e3, 3)} kB`
      : `${score(size / 1e6, 3)} MB`;
}

export function percent(share) {
  return share === null ? UNKNOWN : `${score(100 * share, 3)}%`;
}

export function dollars(value) {
  if (value === null) return "unknown";
  const digits = value && value < 0.1 ? 4 : 2;
  return `$${value.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: digits })}`;
}

export function duration(seconds) {
  if (seconds < 59.5) return `${score(seconds, 2)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export function moment(seconds) {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.getTime()) ? UNKNOWN : MOMENT.format(date);
}

export function clock(seconds) {
  return CLOCK.format(seconds * 1000);
}

export function better(direction) {
  return `${direction === "minimize" ? "lower" : "higher"} is better`;
}
