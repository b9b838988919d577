import { describe, expect, test } from "vitest";
import { Duration, parseDurationMs, Time } from "../../domain/values.ts";

describe("a time", () => {
  test.for([
    "2030-05-17T14:00:00Z",
    "2030-05-17T14:00:00.000Z",
    "2030-05-17T14:00:00+00:00",
    "2030-05-17T14:00:00.123456789012-07:00",
  ])("%s is unchanged", (text) => {
    expect(Time.parse(text)).toBe(text);
  });

  test.for([
    ["2030-05-17T14:00+02:00", "2030-05-17T14:00:00+02:00"],
    ["2030-05-17 14:00:00+02:00", "2030-05-17T14:00:00+02:00"],
    ["2030-05-17 14:00:00.25+02", "2030-05-17T14:00:00.25+02:00"],
    ["2030-05-17 14:00:00 -0330", "2030-05-17T14:00:00-03:30"],
    ["2030-05-17 14:00:00 UTC", "2030-05-17T14:00:00Z"],
    ["2030-05-17 14:00 GMT+02:00", "2030-05-17T14:00:00+02:00"],
    [" 2030-05-17t14:00z\n", "2030-05-17T14:00:00Z"],
    ["20300517T140000Z", "2030-05-17T14:00:00Z"],
    ["2030-05-17T14:00[Europe/Berlin]", "2030-05-17T14:00:00+02:00"],
    ["2030-10-27T02:30+01:00[Europe/Berlin]", "2030-10-27T02:30:00+01:00"],
    ["Fri, 17 May 2030 14:00:00 GMT", "2030-05-17T14:00:00Z"],
    ["7 May 2030 14:00 +0200", "2030-05-07T14:00:00+02:00"],
  ])("%j is %s", ([text, expected]) => {
    expect(Time.parse(text)).toBe(expected);
  });

  test.for(["2030-05-17T14:00:00", "2030-05-17 14:00", "2030-05-17", "17 May 2030 14:00"])(
    "%s is refused for its missing zone",
    (text) => {
      expect(Time.safeParse(text).error?.issues).toMatchObject([
        { message: expect.stringContaining("has no time zone") },
      ]);
    },
  );

  test.for([
    "2030-02-30T14:00:00Z",
    "31 Feb 2030 14:00 GMT",
    "Mon, 17 May 2030 14:00:00 GMT",
    "05/06/2030 14:00 +0200",
    "2030-05-17 14:00 CST",
    "2030-10-27T02:30[Europe/Berlin]",
    "2030-05-17T14:00+09:00[Europe/Berlin]",
    "+012030-05-17T14:00Z",
    "1905256800",
    "",
  ])("%j is refused as invalid or ambiguous", (text) => {
    expect(Time.safeParse(text).error?.issues).toMatchObject([
      { message: expect.stringContaining("must be a valid, unambiguous time") },
    ]);
  });
});

describe("a duration", () => {
  test.for(["500ms", "1000ms", "60s", "120m", "24h", "14d"])("%s is unchanged", (text) => {
    expect(Duration.parse(text)).toBe(text);
  });

  test.for([
    ["1h30m", "90m"],
    ["1h 30m", "90m"],
    ["1h0m0s", "3600s"],
    ["2w", "14d"],
    ["1.5h", "90m"],
    ["1.1h", "66m"],
    ["0.5s", "500ms"],
    ["24 hours", "24h"],
    ["24H", "24h"],
    ["1 day, 2 hrs", "26h"],
    ["10 Min", "10m"],
    ["PT1H30M", "90m"],
    ["P1DT12H", "36h"],
    ["P2W", "14d"],
  ])("%s is %s", ([text, expected]) => {
    expect(Duration.parse(text)).toBe(expected);
    expect(parseDurationMs(text as string)).toBe(parseDurationMs(expected as string));
  });

  test.for([
    "30",
    "1h30",
    "1M",
    "P1M",
    "1 month",
    "1y",
    "1,5h",
    "1.500h",
    "1h30h",
    "0s",
    "-1h",
    "0.5ms",
    "",
  ])("%j is refused", (text) => {
    expect(Duration.safeParse(text).error?.issues).toMatchObject([
      { message: expect.stringContaining("must be a duration above zero") },
    ]);
  });

  test("is at most 3650d in any spelling", () => {
    expect(() => Duration.parse("522w")).toThrow("must be at most 3650d");
    expect(() => Duration.parse(`${"9".repeat(30)}d`)).toThrow();
  });
});
