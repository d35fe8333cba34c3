#nullable enable
using Ambit.Drawing;
using UnityEngine;

namespace Ambit.Unity
{
    /// <summary>Stands on the root of a prefab that draws an entity. Derive from it to show fields, or to play an effect at the end.</summary>
    public class EntityView : MonoBehaviour
    {
        /// <summary>What the object draws. It is set after Awake, and before <see cref="OnAdded"/>.</summary>
        public Drawable Drawable { get; internal set; } = null!;

        /// <summary>The object has been spawned.</summary>
        protected internal virtual void OnAdded() { }

        /// <summary>Puts the object in its place, and turns it if its type has a heading.</summary>
        protected internal virtual void OnFrame()
        {
            transform.position = Drawable.Position.ToUnity();
            if (Drawable.Entity is Entity entity && entity.Type.HeadingField.Length > 0)
            {
                transform.rotation = Axes.ToRotation(entity.Heading);
            }
        }

        /// <summary>The drawable has gone. By default, the object is destroyed.</summary>
        protected internal virtual void OnRemoved(Ending ending) => Destroy(gameObject);
    }
}
