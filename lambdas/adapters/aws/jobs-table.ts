/** Direct access to the table, for work across many jobs that the store has no method for. */
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import { SECOND } from '../../shared/units.ts';
import type { Settings } from '../settings.ts';
import { type Account, clientConfig } from './client-config.ts';

const REQUEST_TIMEOUT = 10 * SECOND;

export interface JobsTable {
  client: DynamoDBDocumentClient;
  TableName: string;
}

export function openJobsTable({ table, local }: Pick<Settings, 'table' | 'local'>, account?: Account): JobsTable {
  const config = clientConfig(REQUEST_TIMEOUT, local?.dynamodb, account);
  return { client: DynamoDBDocumentClient.from(new DynamoDBClient(config)), TableName: table };
}
