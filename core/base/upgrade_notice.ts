/**
 * Whichever command opens an older store first upgrades it, and blocks meanwhile. So the process
 * says once where that is to be told, and no caller can forget to.
 */
export const upgradeNotice: { listener?: (message: string) => void } = {};
