/** What these routes answer, for OpenAPI. */
export const TRACES_REPLIES = {};
