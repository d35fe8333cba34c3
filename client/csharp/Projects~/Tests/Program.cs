using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection;

namespace Ambit.Tests
{
    /// <summary>
    /// With no argument, or with part of a name, it runs the tests: the public methods of the classes whose names end in Tests.
    /// It is also the conformance cases' player, the shooter's client and the benchmark. Run it from the repository's root.
    /// </summary>
    internal static class Program
    {
        private static int Main(string[] args) => args.FirstOrDefault() switch
        {
            "player" => Player.Run(),
            "shooter" => ShooterClient.Run(),
            "bench" => Benchmark.Run(args[1]),
            var filter => RunTests(filter ?? ""),
        };

        private static int RunTests(string filter)
        {
            int run = 0, failed = 0;
            foreach (MethodInfo test in typeof(Program).Assembly.GetTypes().Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
                .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static)).Where(test => $"{test.DeclaringType.Name}.{test.Name}".Contains(filter, StringComparison.Ordinal)))
            {
                var took = Stopwatch.StartNew();
                try
                {
                    run++;
                    test.Invoke(null, null);
                    Console.WriteLine($"ok   {test.Name} ({took.ElapsedMilliseconds} ms)");
                }
                catch (TargetInvocationException failure)
                {
                    failed++;
                    Console.WriteLine($"FAIL {test.Name}: {failure.InnerException}");
                }
            }
            return run > 0 && failed == 0 ? 0 : 1;
        }
    }

    internal static class Assert
    {
        public static void That(bool holds, string what)
        {
            if (!holds)
            {
                throw new InvalidOperationException($"expected that {what}");
            }
        }

        public static void Equal<T>(T wanted, T got, string what = "") => That(Equals(wanted, got), $"{what} is {wanted}, and it is {got}");

        public static T Throws<T>(Action action) where T : Exception
        {
            try
            {
                action();
            }
            catch (T thrown)
            {
                return thrown;
            }
            throw new InvalidOperationException($"expected {typeof(T).Name}");
        }
    }
}
