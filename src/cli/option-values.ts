// Parsers for the values of options. What they refuse is a usage error.
import { InvalidArgumentError } from 'commander';
import { messageOf } from '../store/errors.js';
import { parseLifetime } from '../tokens/attenuation.js';

export function wholeNumber(least: number, most: number): (typed: string) => number {
  return (typed) => {
    if (/^\d+$/.test(typed) && Number(typed) >= least && Number(typed) <= most) return Number(typed);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

export function lifetime(typed: string): number {
  try {
    return parseLifetime(typed);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}
