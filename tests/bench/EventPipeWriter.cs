// The pairs of writer.c for EventPipe, run as paced.h says.
using System;
using System.Diagnostics.Tracing;
using System.Runtime.InteropServices;
using System.Threading;

[EventSource(Name = "Bench")]
sealed class Bench : EventSource
{
    // This overload of WriteEvent passes its two numbers by address, with no boxing.
    [Event(1)]
    public void Pair(long first, long second) => WriteEvent(1, first, second);
}

static class EventPipeWriter
{
    const int ThreadCpuClock = 3;
    static readonly Bench Source = new();

    [DllImport("libc")]
    static extern int clock_gettime(int clock, long[] time);

    static long CpuTime()
    {
        var time = new long[2];
        clock_gettime(ThreadCpuClock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    static void WritePairs(long index, long end)
    {
        for (; index < end; index++)
            Source.Pair(index, index * 40503 & 0xffff);
    }

    static long RunPaced(long count, long burst, int pauseUs)
    {
        SpinWait.SpinUntil(Source.IsEnabled);
        long cpu = 0;
        for (long index = 0; index < count; index += burst)
        {
            long before = CpuTime();
            WritePairs(index, Math.Min(index + burst, count));
            cpu += CpuTime() - before;
            Thread.Sleep(pauseUs / 1000);
        }
        return cpu;
    }

    static void Main()
    {
        Console.WriteLine("{}");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            string[] words = line.Split(' ');
            long cpu = RunPaced(long.Parse(words[1]), long.Parse(words[2]), int.Parse(words[3]));
            Console.WriteLine($"{{\"cpu_ns\":{cpu}}}");
        }
    }
}
