const DAY = 86_400_000;

/**
 * Name the day, ISO week or month in UTC. The device's own clock decides, so that a collector can
 * neither ask more often nor mark a device with a period of its own.
 * @param {string} every
 */
export function currentPeriod(every) {
  const now = new Date();
  if (every !== "week") return now.toISOString().slice(0, every === "day" ? 10 : 7);
  const thursday = new Date(now.getTime() + (3 - ((now.getUTCDay() + 6) % 7)) * DAY);
  const year = thursday.getUTCFullYear();
  const week = 1 + Math.floor((thursday.getTime() - Date.UTC(year, 0)) / (7 * DAY));
  return `${year}-W${String(week).padStart(2, "0")}`;
}
