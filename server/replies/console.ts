/** What these routes answer, for OpenAPI. */
export const CONSOLE_REPLIES = {};
