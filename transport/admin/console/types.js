// The answers of the admin API, and the shape of a page. Only the type checker reads this file.

/**
 * @typedef {object} Page The open one is refreshed every second.
 * @property {string} title
 * @property {Node[]} content
 * @property {(status: Status) => void} [showStatus]
 * @property {(status: Status) => Promise<unknown>} [refresh]
 */

/**
 * @typedef {{name: string, id: string, role: string, voter: boolean, reachable: boolean, lag: number,
 *   clientUrls?: string[], adminAddress: string, version: string}} Member
 * @typedef {{condition: string, severity: string, text: string, advice?: string, destination?: string,
 *   deadLetters?: string, connection?: string, node?: string, since?: string, others?: number, state?: string}} Problem
 * @typedef {{title: string, columns?: string[], rows?: string[][], note?: string}} Panel
 * @typedef {{name: string, operates: boolean, watches: boolean, sends: boolean, administers: boolean}} Viewer
 * @typedef {{name: string, clusterId: string, leader: string, serving: boolean, waiting?: string, term: number,
 *   members: Member[], failoverUrl: string, disk: {used: number, live: number, free: number},
 *   sql?: {mode: string, error?: string, lagSeconds: number}, problems?: Problem[], panels?: Panel[], viewer?: Viewer}} Status
 */

/**
 * @typedef {{messages: number, byPriority: number[], bytes: number, inFlight: number, scheduled: number, consumers: number,
 *   oldestAgeSeconds: number, enqueued: number, dequeued: number, inRate: number, outRate: number}} Counts
 * @typedef {Counts & {destination: string, paused: boolean, state: string}} Destination
 * @typedef {Destination & {topics: string[], selector: string, user: string}} Subscription
 * @typedef {{read: boolean, write: boolean, admin: boolean}} Rights
 * @typedef {Destination & {reasons: {cause: string, text: string, advice?: string}[], may: Rights}} Explanation
 * @typedef {{protocol: string, address: string, user: string, clientId: string}} Client
 * @typedef {Client & {id: string, since: string, consumers: number, transactions: number, unacknowledged: number}} Connection
 * @typedef {Client & {id: string, connection: string, destination: string, selector: string, state: string, prefetch: number,
 *   unacknowledged: number, delivered: number, silentSeconds: number}} Consumer
 * @typedef {{xid: string, user: string, sends: number, acknowledgements: number, holds: string[], sendsTo: string[],
 *   since: string, inherited: boolean}} Branch
 * @typedef {{origin: string, reason: string, messages: number, newest: string}} DeadLetters
 * @typedef {{at: number, messages: number, in: number, out: number}} Point
 * @typedef {{step: number, now: number, points: Point[]}} Chart
 */

/**
 * @typedef {{id: string, messageId: string, state: string, priority: number, deliveries: number, timestamp: string,
 *   due?: string, expiration?: string, originalDestination?: string, correlationId?: string, type?: string,
 *   contentType?: string, replyTo?: string, group?: string, bodyKind: string, bodySize: number, truncated?: boolean,
 *   body: string, bodyBase64?: string, laidOut?: string, compression?: string,
 *   properties?: Record<string, unknown>, propertyTypes?: Record<string, string>}} Message
 * @typedef {{destination: string, ids?: string[], selector?: string, origin?: string, reason?: string,
 *   through?: string, limit?: number, all?: boolean}} Selection
 * @typedef {{total: number, examined: number, changed: number, skipped?: Record<string, number>, through?: string,
 *   scheduled?: number, messages?: number, created?: string, finished: boolean, error?: string}} Step
 * @typedef {{destination: string, messages: number, scheduled: number, refusal?: string}} Removal
 */

/**
 * @typedef {{from?: string, to?: string, gaps?: {from: string, to: string}[], note?: string}} Coverage
 * @typedef {{messageId: string, correlationId?: string, bodySize: number, omitted?: number,
 *   steps: {time: string, what: string, text: string}[]}} Story
 * @typedef {{stories?: Story[], covers: Coverage, more?: boolean}} Trace
 */

/**
 * @template T
 * @typedef {{items: T[], next?: string, total?: number}} List
 */

export {};
