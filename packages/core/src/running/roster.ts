/**
 * A set whose members come and go by the thousand each second. A `Set` rebuilds its table as often, and each old
 * table keeps the next alive, with all that was in it, until a full collection.
 */
export class Roster<Member extends { seat: number | undefined }> {
  readonly #members: Member[] = [];

  get size(): number {
    return this.#members.length;
  }

  /** Those that are in it now, in no order. */
  get all(): Member[] {
    return [...this.#members];
  }

  has(member: Member): boolean {
    return member.seat !== undefined;
  }

  add(member: Member): void {
    member.seat = this.#members.push(member) - 1;
  }

  delete(member: Member): void {
    if (member.seat === undefined) return;
    const last = this.#members.pop() as Member;
    if (last !== member) this.#members[member.seat] = last;
    last.seat = member.seat;
    member.seat = undefined;
  }
}
