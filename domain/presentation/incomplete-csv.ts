/** The last row of a CSV export that failed midway. Its first line break ends a row that was cut. */
export const incompleteCsvRow = "\r\nINCOMPLETE EXPORT: it failed here and rows are missing\r\n";
