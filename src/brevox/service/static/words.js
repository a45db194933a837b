// Numbers in words that need no statistics.

const LEAST_RATIO = 1.5;

export const seconds = (value) => `${value.toFixed(1)} s`;

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const times = (llr) =>
  Math.exp(Math.abs(llr)).toLocaleString("en", { maximumSignificantDigits: 2 });

export const signed = (llr) => `${llr < 0 ? "−" : "+"}${Math.abs(llr).toFixed(2)}`;

export function evidence(llr) {
  if (Math.exp(Math.abs(llr)) < LEAST_RATIO) {
    return "The audio is about as likely from one person as from two.";
  }
  const [likelier, other] = llr > 0 ? ["one person", "two"] : ["two people", "one"];
  return `The audio is about ${times(llr)} times likelier from ${likelier} than from ${other}.`;
}

/** A near certainty never reads as 0 or 100. */
export function percent(probability) {
  if (probability > 0.999) return "over 99.9 %";
  if (probability < 0.001) return "under 0.1 %";
  const isExtreme = Math.min(probability, 1 - probability) < 0.02;
  return `${(100 * probability).toFixed(isExtreme ? 1 : 0)} %`;
}
