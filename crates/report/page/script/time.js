// Exact times, such as `7/2`.

/** @param {string | null | undefined} text @returns {Fraction} */
export function fraction(text) {
  const [, whole = "0", decimals = "", below = "1"] = /^(-?\d+)(?:\.(\d+))?(?:\/([1-9]\d*))?/.exec(text ?? "") ?? [];
  return [BigInt(whole + decimals), BigInt(below) * 10n ** BigInt(decimals.length)];
}

/** @param {Fraction} left @param {Fraction} right @returns {Fraction} */
export function plus([a, b], [c, d], sign = 1n) {
  const [above, below] = [a * d + sign * c * b, b * d];
  let [divisor, rest] = [below, above < 0n ? -above : above];
  while (rest) [divisor, rest] = [rest, divisor % rest];
  return [above / divisor, below / divisor];
}

/** @param {Fraction} value */
export function exactly([above, below]) {
  return below === 1n ? `${above}` : `${above}/${below}`;
}

/** @param {string | null | undefined} text */
export function roughly(text) {
  const [above, below] = fraction(text);
  return Number(above) / Number(below);
}
