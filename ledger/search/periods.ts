const hourMs = 3_600_000;
/** A time has a tag for the bucket of each size, in hours, so any period is covered by few tags. */
const bucketSizes = [4096, 256, 16, 1];
const earliestHour = Date.UTC(2020, 0) / hourMs;

export function buildTimeTags(time: string): string[] {
  return bucketSizes.map((size) => buildBucketTag(Date.parse(time) / hourMs, size));
}

/** Tags that cover the period, rounded outwards to whole hours. Times are epoch milliseconds. */
export function buildPeriodTags(since: number, until: number, now: number): string[] {
  const [largestSize = 1] = bucketSizes;
  const alignHour = (hour: number): number => Math.floor(hour / largestSize) * largestSize;
  const endHour = Math.min(Math.ceil(until / hourMs), alignHour(now / hourMs + 2 * largestSize));
  const tags: string[] = [];
  for (let hour = Math.max(Math.floor(since / hourMs), alignHour(earliestHour)); hour < endHour;) {
    const size = bucketSizes.find((hours) => hour % hours === 0 && hour + hours <= endHour) ?? 1;
    tags.push(buildBucketTag(hour, size));
    hour += size;
  }
  return tags;
}

function buildBucketTag(hour: number, size: number): string {
  return `time:${size}:${Math.floor(hour / size)}`;
}
