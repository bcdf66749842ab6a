/** What these routes answer, for OpenAPI. */
export const RECORDS_REPLIES = {};
