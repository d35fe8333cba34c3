using System;

namespace UnityEngine
{
    // Just enough of Unity's API to compile the layer, and to run it in a test. It shows nothing about Unity itself.
#pragma warning disable CA1051, CA1716, CA1720, CA1822
    public struct Vector3
    {
        public float x, y, z;

        public Vector3(float x, float y, float z) => (this.x, this.y, this.z) = (x, y, z);
    }

    public struct Quaternion
    {
        public Vector3 eulerAngles { get; private set; }

        public static Quaternion Euler(float x, float y, float z) => new() { eulerAngles = new Vector3(x, ((y % 360) + 360) % 360, z) };
    }

    public class Object
    {
        public bool IsDestroyed { get; private set; }

        public static T Instantiate<T>(T original, Vector3 position, Quaternion rotation, Transform parent) where T : Component
        {
            var copy = (T)Activator.CreateInstance(original.GetType())!;
            (copy.transform.position, copy.transform.rotation) = (position, rotation);
            parent.Children.Add(copy);
            return copy;
        }

        public static void Destroy(Object obj) => obj.IsDestroyed = true;
    }

    public sealed class GameObject : Object { }

    public sealed class Transform
    {
        public Vector3 position { get; set; }

        public Quaternion rotation { get; set; }

        public System.Collections.Generic.List<Component> Children { get; } = new();
    }

    public class Component : Object
    {
        public Transform transform { get; } = new();

        public GameObject gameObject { get; } = new();

        public System.Collections.Generic.List<object> Siblings { get; } = new();

        public T GetComponent<T>() => throw new NotSupportedException();

        public bool TryGetComponent<T>(out T component) => (component = (T)Siblings.Find(sibling => sibling is T)!) != null;
    }

    public class MonoBehaviour : Component { }

    public static class Debug
    {
        public static System.Collections.Generic.List<Exception> Exceptions { get; } = new();

        public static void LogException(Exception exception, Object context) => Exceptions.Add(exception);
    }

    public static class Time
    {
        public static double unscaledTimeAsDouble => 0;

        public static float deltaTime => 0;
    }

    public static class Input
    {
        public static float GetAxis(string axisName) => 0;
    }

    [AttributeUsage(AttributeTargets.Field)]
    public sealed class SerializeFieldAttribute : Attribute { }

    [AttributeUsage(AttributeTargets.Class)]
    public sealed class DisallowMultipleComponentAttribute : Attribute { }

    [AttributeUsage(AttributeTargets.Class)]
    public sealed class DefaultExecutionOrderAttribute : Attribute
    {
        public DefaultExecutionOrderAttribute(int order) { }
    }

    [AttributeUsage(AttributeTargets.Class)]
    public sealed class RequireComponentAttribute : Attribute
    {
        public RequireComponentAttribute(Type requiredComponent) { }
    }
}
