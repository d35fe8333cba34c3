#nullable enable
using System;
using System.Globalization;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading.Tasks;

namespace Ambit.Connections
{
    /// <summary>Keeps the token with which the client logs in, and renews it in time. Times are the gateway's.</summary>
    internal sealed class Tokens
    {
        private const double RetryMs = 1000;

        /// <summary>A login service that never answers must not stop later tries.</summary>
        private const double FetchWithinMs = 15_000;

        private readonly Func<Task<string>>? fetch;
        private double renewAtMs = double.PositiveInfinity;
        private Task<string>? renewal;

        public Tokens(ClientOptions options) => (Current, fetch) = (options.Token ?? "", options.FetchToken);

        public string Current { get; set; }

        public bool CanFetch => fetch != null;

        public Task<string> FetchAsync()
        {
            try
            {
                return fetch?.Invoke() ?? Task.FromResult(Current);
            }
            catch (Exception thrown)
            {
                return Task.FromException<string>(thrown);
            }
        }

        /// <summary>Plans a renewal for when two thirds of the time to expiry have passed.</summary>
        public void Expires(double expiresMs, double nowMs) =>
            (renewAtMs, renewal) = (expiresMs > 0 && CanFetch ? nowMs + Math.Max((expiresMs - nowMs) * 2 / 3, RetryMs / 4) : double.PositiveInfinity, null);

        public void Renewed(string token, double nowMs)
        {
            Current = token;
            Expires(ExpiryMsOf(token), nowMs);
        }

        public void RenewalFailed(double nowMs) => renewAtMs = CanFetch ? Math.Min(renewAtMs, nowMs + RetryMs) : renewAtMs;

        /// <summary>Returns a fresh token, when it is time to send one.</summary>
        public string? TakeRenewal(double nowMs)
        {
            if (nowMs >= renewAtMs)
            {
                (renewAtMs, renewal) = (nowMs + FetchWithinMs, FetchAsync());
            }
            if (renewal?.IsCompleted != true)
            {
                return null;
            }
            string? token = renewal.IsCompletedSuccessfully ? renewal.Result : null;
            (renewAtMs, renewal) = (token == null ? nowMs + RetryMs : double.PositiveInfinity, null);
            return token;
        }

        /// <summary>Reads the claim exp, or gives 0. A game's own claims may have a member of that name further in.</summary>
        internal static double ExpiryMsOf(string token)
        {
            string claims = token.Split('.') is { Length: 3 } parts ? parts[1].Replace('-', '+').Replace('_', '/') : "";
            var json = new byte[claims.Length];
            _ = Convert.TryFromBase64String(claims.PadRight((claims.Length + 3) / 4 * 4, '='), json, out int size);
            int depth = 0;
            foreach (Match part in Regex.Matches(Encoding.UTF8.GetString(json, 0, size), @"[{}]|""((?:[^""\\]|\\.)*)""(?:\s*:\s*([-+.\deE]+))?"))
            {
                depth += part.Value == "{" ? 1 : part.Value == "}" ? -1 : 0;
                if (depth == 1 && part.Groups[1].Value == "exp" && double.TryParse(part.Groups[2].Value, NumberStyles.Float, CultureInfo.InvariantCulture, out double seconds))
                {
                    return seconds * 1000;
                }
            }
            return 0;
        }
    }
}
