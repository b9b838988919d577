import type { Review } from "countersign";
import type { ExampleClients } from "./launcher.ts";

export interface LibraryEvent {
  id: string;
  schedule: { date: string; room: string; start: string; capacity: number };
  listing: { title: string; text: string };
}

export const bookbinding: LibraryEvent = {
  id: "E17",
  schedule: { date: "Saturday 18 May", room: "East Room", start: "14:00", capacity: 24 },
  listing: {
    title: "Bookbinding for beginners",
    text: "Sew and bind a notebook of your own. Saturday 18 May at 14:00, in the East Room. There are 24 places, and all materials are provided.",
  },
};

export const repairCafe: LibraryEvent = {
  id: "E18",
  schedule: { date: "Sunday 19 May", room: "Courtyard", start: "10:00", capacity: 60 },
  listing: {
    title: "Repair café",
    text: "Bring a broken lamp, toy or toaster, and mend it with a volunteer. Sunday 19 May from 10:00, in the Courtyard.",
  },
};

export const familyHistory: LibraryEvent = {
  id: "E19",
  schedule: { date: "Tuesday 21 May", room: "Reading Room", start: "18:30", capacity: 12 },
  listing: {
    title: "Trace your family history",
    text: "An evening with parish registers and census returns, with free use of our archive for a year. Tuesday 21 May at 18:30, in the Reading Room. 12 places.",
  },
};

export const storyHour: LibraryEvent = {
  id: "E20",
  schedule: { date: "Wednesday 22 May", room: "East Room", start: "11:00", capacity: 24 },
  listing: {
    title: "Story hour",
    text: "Stories and songs for under-fives and their grown-ups. Wednesday 22 May at 11:00, in the East Room.",
  },
};

/** The calendar writes the context, and the assistant proposes a listing that depends on it. */
export async function proposeListing(
  { calendar, bot }: ExampleClients,
  event: LibraryEvent,
): Promise<Review> {
  const key = `schedule:${event.id}`;
  const { revision } = await calendar.putContext(key, event.schedule);
  return bot.propose({
    id: event.id,
    operation: "publish",
    target: event.id,
    title: event.listing.title,
    payload: event.listing,
    contexts: [{ key, revision, reason: "The listing states the date, the time and the room." }],
  });
}
