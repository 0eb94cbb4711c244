/** Each bundle on its own, taking one invocation at a time as it would on Lambda. */
import { residentMb, sizedFor } from '../support/memory.ts';
import { report } from '../support/report.ts';
import { invokeTool, type Rig, wakeUpEvent } from '../support/rig.ts';

const JOBS = 3000;

export async function memory(rig: Rig): Promise<void> {
  const { settings } = await rig.standIns();
  const [api, worker] = [rig.function('api', settings, sizedFor(128)), rig.function('worker', settings, sizedFor(256))];
  const peaks = { api: 0, worker: 0 };
  for (let job = 1; job <= JOBS; job++) {
    const { job_id } = (await invokeTool(api, 'handle')).structuredContent;
    await worker.invoke(wakeUpEvent(job_id));
    await invokeTool(api, 'check_job_status', { job_id });
    if (job % 50 > 0) continue;
    peaks.api = Math.max(peaks.api, await residentMb(api.pid));
    peaks.worker = Math.max(peaks.worker, await residentMb(worker.pid));
  }
  report(`The api's memory, the most in ${JOBS} jobs`, 'MB', { ours: [peaks.api], baseline: [] }, { limit: 128 });
  report("The worker's with its runner's", 'MB', { ours: [peaks.worker], baseline: [] }, { limit: 256 });
}
