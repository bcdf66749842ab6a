/** How long something took, counted by upper bounds in seconds as Prometheus wants it. */
export class Histogram {
  readonly buckets: { upToSeconds: number; count: number }[];
  sumSeconds = 0;

  constructor(bounds: number[]) {
    this.buckets = [...bounds, Infinity].map((upToSeconds) => ({ upToSeconds, count: 0 }));
  }

  observe(durationMs: number): void {
    const seconds = durationMs / 1000;
    this.sumSeconds += seconds;
    for (const bucket of this.buckets) if (seconds <= bucket.upToSeconds) bucket.count++;
  }
}
