import { type Counts, type Inspector, type Row, totalOf } from '@operant/core';
import { mayHave, RELATIONS, type Relation, type Relatives, relativesOf } from './relations.ts';
import type { Load } from './shared-reads.ts';
import { type Summary, summarize } from './summary.ts';

/** Stands for the relatives of one class that are not drawn one by one. */
export interface Fold {
  readonly of: string;
  readonly relation: Relation;
  readonly name: string;
  readonly counts: Counts;
}

export interface Edge {
  /** The keys of two nodes: the dependency or parent, and the dependant or child. */
  readonly from: string;
  readonly to: string;
  readonly isChild: boolean;
}

export interface Graph {
  readonly nodes: Map<string, Summary | Fold>;
  readonly edges: Map<string, Edge>;
  /** The ids of the operations whose relatives were not read, because the graph was full. */
  readonly unexplored: Set<string>;
}

const MOST_NODES = 40;
/** A fan of more than this is folded, but for a few that need attention. */
const WIDEST_FAN = 8;
const SHOWN_OF_A_FOLD = 3;

/** Goes outwards from one operation, nearest first, through dependencies and children in both directions. */
export function loadGraph(inspector: Inspector, id: string): Load<Graph> {
  return async (progress) => {
    const graph: Graph = { nodes: new Map(), edges: new Map(), unexplored: new Set() };
    const connect = (own: string, relation: Relation, other: string): void => {
      const [from, to] = relation === 'dependencies' ? [other, own] : [own, other];
      // A parent also awaits its children. One line says both.
      if (graph.edges.get(`${to}\t${from}`)?.isChild) return;
      if (relation === 'children') graph.edges.delete(`${to}\t${from}`);
      graph.edges.set(`${from}\t${to}`, { from, to, isChild: relation === 'children' });
    };
    const pending = [id];
    const add = (summary: Summary): void => {
      if (!graph.nodes.has(summary.id) && !pending.includes(summary.id)) pending.push(summary.id);
      graph.nodes.set(summary.id, summary);
    };
    const rowOf = async (own: string): Promise<Row | undefined> => (await inspector.read([own]).next()).value?.[0];

    const addRelatives = (own: string, relation: Relation, { total, counts, mostUrgent }: Relatives): void => {
      const isDrawn = ({ id: other }: Summary): boolean => graph.nodes.has(other);
      const troubled = mostUrgent.filter(({ state }) => state !== 'finished').slice(0, SHOWN_OF_A_FOLD);
      const shown = mostUrgent.filter((item) => total <= WIDEST_FAN || troubled.includes(item) || isDrawn(item));
      for (const item of shown) {
        add(item);
        connect(own, relation, item.id);
      }
      for (const [name, all] of [...counts].slice(0, MOST_NODES)) {
        if (totalOf(all) === shown.filter((item) => item.name === name).length) continue;
        const key = `${relation}\t${own}\t${name}`;
        graph.nodes.set(key, { of: own, relation, name, counts: all });
        connect(own, relation, key);
      }
    };

    for (const own of pending) {
      const row = await rowOf(own);
      if (!row) continue;
      add(summarize(row));
      const [parentId, relations] = [row.features?.parent, RELATIONS.filter((relation) => mayHave(row, relation))];
      if (graph.nodes.size >= MOST_NODES) {
        if (relations.length > 0) graph.unexplored.add(own);
        continue;
      }
      const parent = parentId === undefined ? undefined : await rowOf(parentId);
      if (parent) {
        add(summarize(parent));
        connect(parent.id, 'children', own);
      }
      for (const relation of relations) {
        let found: Relatives | undefined;
        for await (found of relativesOf(inspector, own, relation)) progress(() => graph);
        if (found) addRelatives(own, relation, found);
      }
    }
    return graph;
  };
}
