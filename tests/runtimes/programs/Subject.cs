// A .NET program that knows nothing of Ringside. It obeys one command a line, and answers each with a line.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

[EventSource(Name = "Acme-Shop")]
sealed class Shop : EventSource
{
    public static readonly Shop Log = new();

    public static class Keywords
    {
        public const EventKeywords Orders = (EventKeywords)1, Stock = (EventKeywords)2;
    }

    [Event(1)]
    public void Started() => WriteEvent(1);

    [Event(2, Keywords = Keywords.Orders)]
    public void Order(long number) => WriteEvent(2, number);

    [Event(3, Keywords = Keywords.Stock, Level = EventLevel.Verbose)]
    public void Stock(string item) => WriteEvent(3, item);

    [Event(4, Level = EventLevel.Warning)]
    public void Mixed(bool flag, char letter, sbyte tiny, ushort small, ulong large, float single, double real,
                      string text, Guid id, DateTime when) =>
        WriteEvent(4, flag, letter, tiny, small, large, single, real, text, id, when);

    [Event(5)]
    public void Blob(byte[] data) => WriteEvent(5, data);
}

interface IShape { long Area(); }
sealed class Square : IShape { public long Area() => 4; }
sealed class Circle : IShape { public long Area() => 3; }
sealed class Line : IShape { public long Area() => 0; }

static class Subject
{
    static readonly EventSource Described = new("Acme-Described");
    static Func<int> dynamicMethod;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Early() => 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Late() => 2;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long MakeDynamic(string name)
    {
        var method = new DynamicMethod(name, typeof(int), null);
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Ldc_I4_7);
        code.Emit(OpCodes.Ret);
        dynamicMethod = method.CreateDelegate<Func<int>>();
        return dynamicMethod();
    }

    static long Collect()
    {
        dynamicMethod = null;
        for (int i = 0; i < 4; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        return GC.CollectionCount(2);
    }

    // Interface dispatch, write barriers, delegates and precompiled library code.
    static long Work(long milliseconds)
    {
        var shapes = new IShape[999];
        var counts = new Dictionary<string, long>();
        long sum = 0;
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < milliseconds;)
        {
            for (int i = 0; i < shapes.Length; i++)
                shapes[i] = i % 3 == 0 ? new Square() : i % 3 == 1 ? new Circle() : new Line();
            sum += shapes.Where(shape => shape.Area() > 0).Sum(shape => shape.Area());
            counts[(sum % 1000).ToString()] = sum;
        }
        return sum;
    }

    static long Orders(long count)
    {
        for (long number = 0; number < count; number++)
            Shop.Log.Order(number);
        return count;
    }

    // Events of 10 KB each.
    static long Flood(long count)
    {
        string item = new('x', 5000);
        for (long number = 0; number < count; number++)
            Shop.Log.Stock(item);
        return count;
    }

    static long Samples()
    {
        Shop.Log.Order(42);
        Shop.Log.Stock("tea");
        Shop.Log.Mixed(true, 'é', -128, 65535, ulong.MaxValue, 1.5f, -0.1, "naïve 😀\n",
                       new Guid("00112233-4455-6677-8899-aabbccddeeff"),
                       new DateTime(2020, 1, 2, 3, 4, 5, DateTimeKind.Utc));
        Shop.Log.Blob(new byte[] { 1, 2, 3 });
        Described.Write("Nested", new { flag = true, place = new { city = "Oslo", floor = 3 }, last = 9 });
        Described.Write("Listed", new { sizes = new[] { 1, 2 }, last = 9 });
        return 0;
    }

    static long Throw()
    {
        try { throw new InvalidOperationException("on purpose"); }
        catch (InvalidOperationException) { return 0; }
    }

    static object Obey(string[] words) => words[0] switch
    {
        "nothing" => 0,
        "early" => Early(),
        "late" => Late(),
        "dynamic" => MakeDynamic(words[1]),
        "collect" => Collect(),
        "work" => Work(long.Parse(words[1])),
        "orders" => Orders(long.Parse(words[1])),
        "flood" => Flood(long.Parse(words[1])),
        "samples" => Samples(),
        "throw" => Throw(),
        "pool" => Task.Run(() => Thread.CurrentThread.IsThreadPoolThread).Result,
        "library" => Convert.ToHexString(new byte[] { 1 }),
        "variable" => Environment.GetEnvironmentVariable(words[1]) ?? "unset",
        _ => throw new ArgumentException(words[0]),
    };

    // With arguments, it obeys those, prints their results, and exits.
    static int Main(string[] commands)
    {
        Shop.Log.Started();
        foreach (string command in commands)
            Console.WriteLine(Obey(command.Split(' ')));
        for (string line; commands.Length == 0 && (line = Console.ReadLine()) != null;)
        {
            Obey(line.Split(' '));
            Console.WriteLine($"done {line}");
        }
        return 0;
    }
}
