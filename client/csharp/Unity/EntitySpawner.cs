#nullable enable
using System;
using System.Collections.Generic;
using Ambit.Drawing;
using UnityEngine;

namespace Ambit.Unity
{
    /// <summary>Gives each drawable an instance of its type's prefab, and keeps that in place.</summary>
    [DefaultExecutionOrder(-99)]
    [RequireComponent(typeof(AmbitConnection))]
    public sealed class EntitySpawner : MonoBehaviour
    {
        [SerializeField]
        private List<PrefabBinding> prefabs = new();
        private readonly Dictionary<Drawable, EntityView> views = new();

        /// <summary>A copy of the views to walk through, since a view that predicts a spawn adds another at once.</summary>
        private readonly List<EntityView> walked = new();

        /// <summary>Adds a prefab to those in the inspector. Call it before <see cref="AmbitConnection.Connect"/>.</summary>
        public void Bind(string type, EntityView prefab) => prefabs.Add(new PrefabBinding { Type = type, Prefab = prefab });

        internal void Follow(DrawManager manager)
        {
            // These are of a client that has ended.
            ForEachView(view => view.OnRemoved(Ending.OutOfView));
            views.Clear();
            manager.Added += Spawn;
            manager.Removed += (drawable, ending) =>
            {
                if (views.Remove(drawable, out EntityView? view) && view != null)
                {
                    view.OnRemoved(ending);
                }
            };
            prefabs.ForEach(binding => manager.Interpolate(binding.Type));
        }

        private void Spawn(Drawable drawable)
        {
            EntityView? prefab = prefabs.Find(binding => binding.Type == drawable.Type).Prefab;
            if (prefab != null)
            {
                EntityView view = views[drawable] = Instantiate(prefab, drawable.Position.ToUnity(), prefab.transform.rotation, transform);
                view.Drawable = drawable;
                view.OnAdded();
            }
        }

        private void Update() => ForEachView(view => view.OnFrame());

        private void ForEachView(Action<EntityView> visit)
        {
            walked.AddRange(views.Values);
            for (int i = 0; i < walked.Count; i++)
            {
                try
                {
                    // Unity's null test is also true of an object that the game has destroyed.
                    if (walked[i] != null)
                    {
                        visit(walked[i]);
                    }
                }
                catch (Exception thrown)
                {
                    Debug.LogException(thrown, this);
                }
            }
            walked.Clear();
        }

        [Serializable]
        private struct PrefabBinding
        {
            public string Type;
            public EntityView? Prefab;
        }
    }
}
