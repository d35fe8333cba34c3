#nullable enable
using System;
using Ambit.Drawing;
using UnityEngine;

namespace Ambit.Unity
{
    /// <summary>Owns a client and its manager, runs them before other scripts in each frame, and closes them when it is destroyed.</summary>
    [DefaultExecutionOrder(-100)]
    [DisallowMultipleComponent]
    public sealed class AmbitConnection : MonoBehaviour
    {
        [SerializeField]
        private string url = "ws://127.0.0.1:7700/ws";

        /// <summary>Null until <see cref="Connect"/>.</summary>
        public AmbitClient? Client { get; private set; }

        /// <summary>Null until <see cref="Connect"/>.</summary>
        public DrawManager? Manager { get; private set; }

        /// <summary>
        /// Makes the client, for the gateway in the inspector unless another is given. It dials in the next frame, so there is time to add handlers.
        /// Once that client has ended, as after a failed login, call it again for another.
        /// </summary>
        public AmbitClient Connect(ClientOptions options, Uri? gateway = null)
        {
            if (Client is { End: null })
            {
                throw new InvalidOperationException("This AmbitConnection has a client already. Dispose of that first.");
            }
#if UNITY_WEBGL && !UNITY_EDITOR
            options.OpenSocket = address => new WebGLSocket(address);
            options.UseDatagrams = false;
#endif
            Client = new AmbitClient(gateway ?? new Uri(url), options);
            Manager = new DrawManager(Client);
            if (TryGetComponent(out EntitySpawner spawner))
            {
                spawner.Follow(Manager);
            }
            return Client;
        }

        private void Update()
        {
            try
            {
                Client?.Poll();
            }
            finally
            {
                Manager?.Update(TimeSpan.FromTicks((long)(Time.unscaledTimeAsDouble * TimeSpan.TicksPerSecond)));
            }
        }

        private void OnDestroy() => Client?.Dispose();
    }
}
